/* http:// and https:// URLs. They are read by libcurl's own parser, so the name that the client
 * looks up is the one that libcurl dials. */
#ifndef HTTP_CLIENT_URL_H
#define HTTP_CLIENT_URL_H
#include <stdbool.h>

#include "base/error.h"

/* Check an http:// or https:// URL, and return it without user, password, query and fragment: fit
 * for a log, and to be freed. An error does not quote it. */
char *http_url_public(const char *url, struct error *err);

/* The HOST:PORT that a URL leads to, to be freed. */
char *http_url_address(const char *url, struct error *err);

/* Where a request goes. */
struct http_destination {
    char *url;         /* For libcurl. Its host is the name to verify. */
    char *address;     /* The HOST:PORT to connect to. */
    bool needs_lookup; /* That host is a name, and not an IP address. */
    /* NULL, unless the host in `url` is a server name in place of the real one. */
    char *host_header;
};

/* `server_name` is NULL, or the name to ask for and verify in place of the URL's host. Call
 * http_destination_fini() after a failure too. */
int http_destination_read(struct http_destination *destination, const char *url,
                          const char *server_name, struct error *err);
void http_destination_fini(struct http_destination *destination);
#endif
