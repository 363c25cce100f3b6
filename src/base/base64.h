/* Base64 with padding and no line breaks, for bytes that travel in JSON. */
#ifndef BASE_BASE64_H
#define BASE_BASE64_H
#include "base/buf.h"
#include "base/error.h"

/* The caller frees the text. */
NEVER_NULL char *base64_encode(const void *data, size_t length);

/* Append the bytes to `out`. */
int base64_decode(const char *text, struct buf *out, struct error *err);
#endif
