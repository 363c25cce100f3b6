#include "base/digest.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/provider.h>
#include <stdlib.h>
#include <string.h>

/* Hashing fails only when memory runs out. */
static void or_abort(int succeeded)
{
    if (!succeeded)
        abort();
}

/* With EVP_sha256(), OpenSSL looks the algorithm up at each use, which takes longer than hashing a
 * short text. */
static EVP_MD *sha256;

static void fetch_sha256(void)
{
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

EVP_MD_CTX *digest_start(void)
{
    static CRYPTO_ONCE once = CRYPTO_ONCE_STATIC_INIT;
    or_abort(CRYPTO_THREAD_run_once(&once, fetch_sha256));
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    or_abort(context && EVP_DigestInit_ex(context, sha256, NULL));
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

struct digest_key digest_key_derive(const char *purpose, const void *secret, size_t length)
{
    struct digest_key key;
    or_abort(HMAC(EVP_sha256(), secret, (int)length, (const unsigned char *)purpose,
                  strlen(purpose), key.bytes, NULL) != NULL);
    return key;
}

struct digest digest_keyed(const struct digest_key *key, const void *data, size_t length)
{
    struct digest digest;
    unsigned char bytes[DIGEST_HEX_LENGTH / 2];
    or_abort(HMAC(EVP_sha256(), key->bytes, sizeof(key->bytes), data, length, bytes, NULL) != NULL);
    hex_encode(digest.hex, bytes, sizeof(bytes));
    return digest;
}

/* The MD5 algorithm, set once before any use. It has a library context of its own, which leaves the
 * system's policy in force for everything else. */
static struct {
    OSSL_LIB_CTX *library;
    EVP_MD *digest;
} md5;

static void fetch_md5(void)
{
    md5.library = OSSL_LIB_CTX_new();
    or_abort(md5.library != NULL);
    OSSL_PROVIDER_load(md5.library, "default");
    md5.digest = EVP_MD_fetch(md5.library, "MD5", "-fips");
    ERR_clear_error();
}

const EVP_MD *digest_md5(void)
{
    static CRYPTO_ONCE once = CRYPTO_ONCE_STATIC_INIT;
    or_abort(CRYPTO_THREAD_run_once(&once, fetch_md5));
    return md5.digest;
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
