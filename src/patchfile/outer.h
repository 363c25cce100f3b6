/* Reads the outer archive of a .patch file, a gzipped tar, within the bounds of patch_file.h. */
#ifndef PATCHFILE_OUTER_H
#define PATCHFILE_OUTER_H
#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"

#define CHUNK_BYTES 65536

struct outer {
    struct archive *archive;
    int64_t unpacked_bytes, unpacked_bytes_max;
    size_t members;
    int64_t fed_bytes;      /* What the inner tar has been given. */
    int64_t fed_data_bytes; /* The same, up to the last byte that is not 0. */
    char chunk[CHUNK_BYTES];
};

struct outer *outer_open(int fd, struct error *err);
void outer_close(struct outer *outer);

/* Go on to the next member. Returns 1 with its name, 0 at the end, or -1. */
int outer_next(struct outer *outer, const char **name, struct error *err);
int outer_seek(struct outer *outer, const char *member, struct error *err);

/* Read the member's next bytes into outer->chunk. Returns their count, 0 at its end, or -1. */
ssize_t outer_read(struct outer *outer, struct error *err);

/* Open the present member as a plain tar. Free the result before going on. */
struct archive *outer_descend(struct outer *outer, const char *member, struct error *err);

/* At the end of the tar that outer_descend() opened, fail unless only padding follows it. */
int outer_check_rest(struct outer *outer, struct archive *inner, const char *member,
                     struct error *err);

/* Fail with what libarchive says is wrong. */
int refuse_archive(struct archive *archive, const char *what, struct error *err);
#endif
