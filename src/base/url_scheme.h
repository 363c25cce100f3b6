/* The scheme of a URL. It is apart from host_form.h so that the worker need not load libidn2. */
#ifndef BASE_URL_SCHEME_H
#define BASE_URL_SCHEME_H
#include <stdbool.h>

/* Whether the URL starts with SCHEME://, in capitals or not. */
bool url_has_scheme(const char *url, const char *scheme);
#endif
