/* SHA-256, written as lower-case hex. */
#ifndef BASE_DIGEST_H
#define BASE_DIGEST_H
#include <openssl/types.h>
#include <stdbool.h>
#include <stddef.h>

#define DIGEST_HEX_LENGTH 64

struct digest {
    char hex[DIGEST_HEX_LENGTH + 1];
};

struct digest digest_of(const void *data, size_t length);

struct digest_key {
    unsigned char bytes[32];
};

/* A key for one purpose, which tells nothing of the secret or of the keys for others. */
struct digest_key digest_key_derive(const char *purpose, const void *secret, size_t length);

/* HMAC-SHA-256: without the key, it confirms no guess at the data. */
struct digest digest_keyed(const struct digest_key *key, const void *data, size_t length);

/* These three hash data that comes in pieces. digest_finish() frees the context. */
EVP_MD_CTX *digest_start(void);
void digest_add(EVP_MD_CTX *context, const void *data, size_t length);
struct digest digest_finish(EVP_MD_CTX *context);

/* MD5, for other programs' checksums and names, on which no trust rests. It is available in FIPS
 * mode too. Returns NULL if this OpenSSL was built without MD5. */
const EVP_MD *digest_md5(void);

bool digest_is_valid(const char *hex);

/* Write 2 * length digits and a NUL. */
void hex_encode(char *out, const void *data, size_t length);
#endif
