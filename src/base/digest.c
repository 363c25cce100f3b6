#include "base/digest.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

/* Hashing fails only when memory runs out. */
static void or_abort(int succeeded)
{
    if (!succeeded)
        abort();
}

EVP_MD_CTX *digest_start(void)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    or_abort(context && EVP_DigestInit_ex(context, EVP_sha256(), NULL));
    return context;
}

void digest_add(EVP_MD_CTX *context, const void *data, size_t length)
{
    or_abort(EVP_DigestUpdate(context, data, length));
}

struct digest digest_finish(EVP_MD_CTX *context)
{
    struct digest digest;
    unsigned char bytes[DIGEST_HEX_LENGTH / 2];
    or_abort(EVP_DigestFinal_ex(context, bytes, NULL));
    EVP_MD_CTX_free(context);
    hex_encode(digest.hex, bytes, sizeof(bytes));
    return digest;
}

struct digest digest_of(const void *data, size_t length)
{
    EVP_MD_CTX *context = digest_start();
    digest_add(context, data, length);
    return digest_finish(context);
}

bool digest_is_valid(const char *hex)
{
    return strspn(hex, "0123456789abcdef") == DIGEST_HEX_LENGTH && !hex[DIGEST_HEX_LENGTH];
}

void hex_encode(char *out, const void *data, size_t length)
{
    const unsigned char *bytes = data;
    for (size_t i = 0; i < length; i++) {
        *out++ = "0123456789abcdef"[bytes[i] >> 4];
        *out++ = "0123456789abcdef"[bytes[i] & 0xf];
    }
    *out = '\0';
}
