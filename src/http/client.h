/* An HTTP client on the event loop, which it never blocks. It follows no redirect and uses no
 * proxy. Each call has a connection of its own, so each sees the peer's present certificate, unless
 * it is given a line. */
#ifndef HTTP_CLIENT_H
#define HTTP_CLIENT_H
#include <event2/event.h>
#include <openssl/types.h>

#include "base/buf.h"
#include "base/duration.h"

#define HTTP_CALL_FILES 2 /* A call may try IPv6 and IPv4 at once. */

/* A file as the one part of a multipart form. It is read piece by piece, as the peer takes it. */
struct http_upload {
    const char *field, *file_name;
    int fd; /* Of a regular file. */
};

/* Keeps one connection open between GETs that follow each other, to save a TLS handshake while
 * the address and the trust stay the same. It starts zeroed and serves one call at a time. */
struct http_keepalive {
    void *cache;
    char *address;
    X509_STORE *trusted;
};

/* Hang up. No call may be using it. */
void http_keepalive_fini(struct http_keepalive *line);

/* All is copied, but for `line`. */
struct http_request {
    const char *url;            /* A user and password in it are sent as basic authentication. */
    const char *const *headers; /* Optional: "Name: value", then NULL. */
    const struct buf *body;     /* Makes it a POST; NULL for a GET. */
    int64_t timeout_ms;         /* For the whole call, from the name's look-up to the last byte. */
    const struct http_upload *upload; /* Optional, in place of `body`. */
    const char *method;               /* Optional, in place of GET or POST. */
    const char *kept_header;          /* Optional: the name of one that the response is to have. */
    size_t reply_bytes_max;
    bool discard_reply; /* Count the reply's body against that bound, but keep none of it. */
    const char *user, *password;      /* Optional: for basic authentication. */
    struct http_keepalive *keepalive; /* Optional. It must outlive the call. */

    const char *ca;          /* PEM: trust these alone. NULL for the system's. */
    X509_STORE *trusted;     /* Optional, in place of `ca`: saves reading it for each call. */
    bool unverified;         /* Accept any certificate. */
    const char *server_name; /* Optional: the name to ask for and verify, in place of the URL's. */
    const char *certificate; /* Optional PEM, with `key`: shown to the server. */
    const char *key;
};

struct http_response {
    long status;
    struct buf body;
    char *header; /* The value of the request's `kept_header`, or NULL. */
};

/* Exactly one of `response` and `err` is given, and only for the time of the call. The error is
 * ERROR_UNAVAILABLE if the peer was not reached or was too slow, ERROR_INVALID if the request's
 * PEM is unusable, and otherwise ERROR_FAILED. Its text holds no credentials. */
typedef void http_done(void *context, const struct http_response *response,
                       const struct error *err);

/* The process must survive SIGPIPE. */
struct http_client *http_client_new(struct event_base *loop, struct error *err);

/* Cancels every call. Accepts NULL. */
void http_client_free(struct http_client *client);

/* Returns NULL if it cannot start, as for a bad URL. Otherwise `done` is called once, later; it
 * may start and cancel other calls. The client owns the call, which is gone when `done` runs. The
 * caller bounds how many it has out. */
struct http_call *http_call_start(struct http_client *client, const struct http_request *request,
                                  http_done *done, void *context, struct error *err);

/* Say what it still waits for: "no answer from 192.0.2.1:443". */
void http_call_describe_wait(const struct http_call *call, struct error *err);

/* `done` will not be called. Accepts NULL. */
void http_call_cancel(struct http_call *call);

/* Check an http:// or https:// URL, and return it without user, password, query and fragment: fit
 * for a log, and to be freed. An error does not quote it. */
char *http_url_public(const char *url, struct error *err);

/* The HOST:PORT that it leads to, to be freed. */
char *http_url_address(const char *url, struct error *err);
#endif
