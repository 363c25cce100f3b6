#include "base/base64.h"

#include <assert.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

char *base64_encode(const void *data, size_t length)
{
    assert(length < INT_MAX / 2);
    char *text = xmalloc((length + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((unsigned char *)text, data, (int)length);
    return text;
}

int base64_decode(const char *text, struct buf *out, struct error *err)
{
    size_t length = strlen(text), padding = length - strcspn(text, "=");
    assert(length < INT_MAX);
    unsigned char *bytes = xmalloc(length + 1);
    int decoded = EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)length);
    bool valid = decoded >= (int)padding && padding <= 2;
    if (valid) /* OpenSSL counts the padding as zeros. */
        buf_add(out, bytes, (size_t)decoded - padding);
    free(bytes);
    return valid ? 0 : error_invalid(err, "not base64");
}
