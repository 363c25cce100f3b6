/* Makes and verifies a patch's two signatures.
 *
 * `signature` is all ones, XORed with the MD5 of each signed member: a checksum and no more.
 * `signature.v2` is RSA over one SHA-256 of those members, joined in a fixed order. */
#ifndef PATCHFILE_SIGNATURE_H
#define PATCHFILE_SIGNATURE_H
#include <openssl/evp.h>

#include "base/digest.h"
#include "patchfile/patch_file.h"

#define CHECKSUM_BYTES 16
#define SHA256_BYTES 32

/* The sums over the signed members, which are added in the order in which they are signed. */
struct sums {
    EVP_MD_CTX *all, *member;
    bool has_checksum; /* Not if OpenSSL has no MD5. */
    unsigned char checksum[CHECKSUM_BYTES];
    unsigned char sha256[SHA256_BYTES]; /* After sums_finish(). */
};

void sums_init(struct sums *sums);
void sums_add(struct sums *sums, const void *data, size_t length);
void sums_end_member(struct sums *sums);
void sums_finish(struct sums *sums);

/* The checksum in hex without leading zeros, as the member `signature` has it. */
struct phrase sums_checksum_text(const struct sums *sums);

int signatures_verify(int fd, const struct patch_keys *keys, struct digest *content,
                      struct error *err);

EVP_PKEY *signing_key_load(const char *path, struct error *err);
int signature_make(EVP_PKEY *key, const struct sums *sums, struct buf *out, struct error *err);
#endif
