/* The forms in which people write a host's name or address. All texts returned are to be freed. */
#ifndef BASE_HOST_FORM_H
#define BASE_HOST_FORM_H
#include "base/error.h"

/* For DNS, which takes a name with other letters only as xn--. ASCII stays as it is. */
char *host_to_ascii(const char *host, struct error *err);

/* The same for the host of HOST:PORT. */
char *address_to_ascii(const char *address, struct error *err);

/* As TLS and certificates have it. A name is in lower-case ASCII, with no final dot. An IP address
 * is in its usual form, with no brackets or zone, so that 127.1 gives 127.0.0.1. */
char *host_for_tls(const char *host, struct error *err);

/* Whether the URL starts with SCHEME://, in capitals or not. */
bool url_has_scheme(const char *url, const char *scheme);
#endif
