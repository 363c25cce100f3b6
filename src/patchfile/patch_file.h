/* StarlingX's .patch file: a gzipped tar of metadata.tar, software.tar and two signatures.
 *
 * A Muster payload is a software.tar with any of files/, debs/, post-install and post-remove.
 * StarlingX's builders put part of an OSTree repository there (22.12), or Debian packages (USM).
 * Everything here blocks, streams, and uses a fixed amount of memory. Readers seek in `fd`. */
#ifndef PATCHFILE_PATCH_FILE_H
#define PATCHFILE_PATCH_FILE_H
#include <sys/types.h>

#include "base/json.h"

/* A patch is a stored file, and shares that bound. A patch beyond any bound here is refused. */
#define PATCH_BYTES_MAX (INT64_C(4) << 30)
/* metadata.tar is read into memory. */
#define PATCH_METADATA_BYTES_MAX (1 << 20)
/* The path of each entry of software.tar is kept in memory, to find repeats. */
#define PATCH_ENTRIES_MAX 200000

/* These stop a decompression bomb. Any patch may unpack to the first size. Beyond that it may
 * unpack to the ratio times its own size, up to the last. */
#define PATCH_UNPACKED_BYTES_ALLOWED (INT64_C(256) << 20)
#define PATCH_UNPACKED_RATIO_MAX 200
#define PATCH_UNPACKED_BYTES_MAX (INT64_C(16) << 30)

/* The RSA keys that may sign patches. {0} is none. Any thread may use them once they are loaded. */
struct patch_keys {
    struct evp_pkey_st **keys;
    size_t count;
};

/* From a PEM file with a public key or a certificate. */
int patch_keys_add(struct patch_keys *keys, const char *path, struct error *err);
void patch_keys_fini(struct patch_keys *keys);

/* Check both signatures, and only then look inside the members. Returns `id` and the keys of a
 * catalogue item (checks/patch.h) that the file itself holds. A bad file is ERROR_INVALID. */
json_t *patch_file_check(int fd, const struct patch_keys *keys, struct error *err);

enum patch_entry_type { PATCH_FILE, PATCH_FOLDER, PATCH_LINK };

/* One entry of a Muster payload. Its path is relative, with no "." or "..", and a link's target
 * is relative and stays inside files/. */
struct patch_entry {
    const char *path; /* "files/etc/motd", "debs/a.deb", "post-install" */
    enum patch_entry_type type;
    mode_t mode;
    int64_t size;
    const char *target;
    struct archive *source;
};

/* Visit each entry of a file that has been checked, in the order of the archive. */
typedef int patch_visitor(void *context, const struct patch_entry *entry, struct error *err);
int patch_file_walk(int fd, patch_visitor *visit, void *context, struct error *err);

/* While an entry is being visited, read the next bytes of its content. Returns their count, 0 at
 * the end, or -1. */
ssize_t patch_entry_read(const struct patch_entry *entry, void *out, size_t size,
                         struct error *err);

/* Make `output` from FOLDER/patch.yaml and the payload beside it, whole or not at all. Returns what
 * patch_file_check() says of it. */
json_t *patch_file_build(const char *folder, const char *key_path, const char *output,
                         struct error *err);
#endif
