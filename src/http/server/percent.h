/* Percent-encoding in the URL of a request. */
#ifndef HTTP_SERVER_PERCENT_H
#define HTTP_SERVER_PERCENT_H
#include <stddef.h>

#include "base/error.h"

/* Undo the percent-encoding of part of a URL, which must give UTF-8. The caller frees it. */
char *http_decode(const char *text, size_t length, struct error *err);
#endif
