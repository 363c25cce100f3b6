/* Converts a host's name or address from the forms that people write to those that DNS and TLS
 * need. The caller frees every text that is returned. */
#ifndef BASE_HOST_FORM_H
#define BASE_HOST_FORM_H
#include "base/error.h"

/* The host as DNS needs it: a name with letters beyond ASCII becomes xn--. ASCII stays as it is. */
char *host_to_ascii(const char *host, struct error *err);

/* Apply host_to_ascii() to the host of HOST:PORT. */
char *address_to_ascii(const char *address, struct error *err);

/* The host as TLS and certificates have it. A name is in lower-case ASCII, with no final dot. An IP
 * address is in its usual form, with no brackets or zone, so that 127.1 gives 127.0.0.1. */
char *host_for_tls(const char *host, struct error *err);
#endif
