/* What the files of this folder share. */
#ifndef PATCHFILE_PARTS_H
#define PATCHFILE_PARTS_H
#include <archive.h>
#include <archive_entry.h>
#include <openssl/evp.h>

#include "base/digest.h"
#include "patchfile/patch_file.h"

#define METADATA_MEMBER "metadata.tar"
#define SOFTWARE_MEMBER "software.tar"
#define CHECKSUM_MEMBER "signature"
#define SIGNATURE_MEMBER "signature.v2"
#define METADATA_FILE "metadata.xml"
#define CHUNK_BYTES 65536

/* outer.c: the gzipped tar. */

struct outer {
    struct archive *archive;
    int64_t unpacked_bytes, unpacked_bytes_max;
    size_t members;
    int64_t fed_bytes,
        fed_data_bytes; /* To the inner tar: in all, and up to the last that is not 0. */
    char chunk[CHUNK_BYTES];
};

struct outer *outer_open(int fd, struct error *err);
void outer_close(struct outer *outer);

/* 1 with the next member's name, 0 at the end, or -1. */
int outer_next(struct outer *outer, const char **name, struct error *err);
int outer_seek(struct outer *outer, const char *member, struct error *err);

/* The member's next bytes, in outer->chunk; 0 at its end, or -1. */
ssize_t outer_read(struct outer *outer, struct error *err);

/* The present member as a plain tar. Free it before going on. */
struct archive *outer_descend(struct outer *outer, const char *member, struct error *err);

/* At the end of that tar: fail unless only padding follows it. */
int outer_check_rest(struct outer *outer, struct archive *inner, const char *member,
                     struct error *err);

/* Fail with what libarchive says is wrong. */
int refuse_archive(struct archive *archive, const char *what, struct error *err);

/* signature.c */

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

/* In hex without leading zeros, as `signature` holds it. */
struct phrase sums_checksum_text(const struct sums *sums);

int signatures_verify(int fd, const struct patch_keys *keys, struct digest *content,
                      struct error *err);

EVP_PKEY *signing_key_load(const char *path, struct error *err);
int signature_make(EVP_PKEY *key, const struct sums *sums, struct buf *out, struct error *err);

/* metadata.c: metadata.xml to and from a catalogue item. */

json_t *metadata_parse(const char *xml, size_t length, struct error *err);
void metadata_write(struct buf *out, json_t *item);

/* payload.c */

int payload_check_link(const char *path, const char *target, struct error *err);
#endif
