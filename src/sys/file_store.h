/* Files of any size, each kept once in a folder under its SHA-256. Everything here but
 * file_references_add() blocks, and is safe from any thread. */
#ifndef SYS_FILE_STORE_H
#define SYS_FILE_STORE_H
#include "base/digest.h"
#include "base/json.h"

/* 4 GiB, as near as a 32-bit size_t gets. A larger file is refused. */
#define STORED_FILE_BYTES_MAX ((size_t)UINT32_MAX)

struct file_draft;

/* Where the files really are, such as a shared database, if the folder is only a cache of them. Its
 * functions are safe from any thread. */
struct file_origin {
    int (*put)(struct file_origin *origin, const char *sha256, int fd, struct error *err);
    int (*fetch)(struct file_origin *origin, const char *sha256, struct file_draft *into,
                 struct error *err);
    int (*has)(struct file_origin *origin, const char *sha256, struct error *err); /* 1 if so. */
    int (*remove)(struct file_origin *origin, const char *sha256, struct error *err);
    json_t *(*list_older)(struct file_origin *origin, int64_t wall_ms, struct error *err);
    void (*destroy)(struct file_origin *origin);
    _Atomic bool interrupted;
};

/* Makes the folder if need be, and removes the drafts of an earlier run. It takes over `origin`,
 * which may be NULL. */
struct file_store *file_store_open(const char *folder, struct file_origin *origin,
                                   struct error *err);

/* Before a stop: make transfers from and to the origin fail, so that none is waited for. */
void file_store_interrupt(struct file_store *store);
void file_store_close(struct file_store *store); /* Accepts NULL. */

/* Adding a file: begin, append, then either finish or abandon, both of which free the draft. */

/* Fails if there is no room for `bytes_expected`, which may be 0 if it is not known. */
struct file_draft *file_draft_begin(struct file_store *store, uint64_t bytes_expected,
                                    struct error *err);
int file_draft_append(struct file_draft *draft, const void *data, size_t length, struct error *err);

/* These give what has been appended. The descriptor is borrowed; append nothing after seeking in
 * it. */
int file_draft_fd(const struct file_draft *draft);
size_t file_draft_length(const struct file_draft *draft);

/* On success the file is synced and *name is its hash. ERROR_INVALID if `expected` is given and is
 * not that hash. */
int file_draft_finish(struct file_draft *draft, const char *expected, struct digest *name,
                      struct error *err);
void file_draft_abandon(struct file_draft *draft); /* Accepts NULL. Needs no open store. */

/* Return a descriptor for reading the file; or -1, with ERROR_NOT_FOUND if it is not stored. */
int file_store_read(struct file_store *store, const char *sha256, struct error *err);

/* As file_store_read(), for the event loop, which cannot wait for the origin. It fails with
 * ERROR_UNAVAILABLE until file_store_collect() has fetched the file. */
int file_store_read_now(const struct file_store *store, const char *sha256, struct error *err);

/* Whether the file is stored. If so its grace starts again, and the caller has that long to store a
 * document that references it. */
bool file_store_claim(struct file_store *store, const char *sha256);

/* Remove a file at once, whatever its grace. The caller must know that nothing references it. */
void file_store_remove(struct file_store *store, const char *sha256);

/* A document references each file whose hash is a string in it, at any depth. Add those hashes as
 * keys to the object `referenced`. */
void file_references_add(json_t *referenced, json_t *document);

/* Claim the referenced files, and remove those that nothing has claimed for `grace_ms`. Fails if
 * the origin does. */
int file_store_collect(struct file_store *store, json_t *referenced, int64_t grace_ms,
                       struct error *err);
#endif
