/* A file's time of modification is that of its last claim. */
#include "sys/file_store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/clock.h"
#include "sys/file.h"

#define DRAFT_PREFIX "draft-"

struct file_store {
    char *folder;
    DIR *listing;
    int fd;                     /* It belongs to the listing. */
    pthread_mutex_t collecting; /* So that a file is not removed just after a claim. */
    struct file_origin *origin;
    pthread_mutex_t fetching; /* So that a file is fetched once. */
};

struct file_draft {
    struct file_store *store;
    char *path;
    int fd;
    EVP_MD_CTX *hash;
    size_t length;
};

static DIR *open_folder(const char *folder, struct error *err)
{
    if (folder_make(folder, 0700, err) < 0)
        return NULL;
    DIR *listing = opendir(folder);
    if (!listing)
        error_from_errno(err, errno, "cannot open the folder %s", folder);
    return listing;
}

struct file_store *file_store_open(const char *folder, struct file_origin *origin,
                                   struct error *err)
{
    DIR *listing = open_folder(folder, err);
    if (!listing) {
        if (origin)
            origin->destroy(origin);
        return NULL;
    }
    struct file_store *store = NEW(struct file_store);
    *store = (struct file_store){
        .folder = xstrdup(folder), .listing = listing, .fd = dirfd(listing), .origin = origin};
    pthread_mutex_init(&store->collecting, NULL);
    pthread_mutex_init(&store->fetching, NULL);
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (text_starts_with(entry->d_name, DRAFT_PREFIX))
            unlinkat(store->fd, entry->d_name, 0);
    }
    return store;
}

void file_store_interrupt(struct file_store *store)
{
    if (store->origin)
        store->origin->interrupted = true;
}

void file_store_close(struct file_store *store)
{
    if (!store)
        return;
    if (store->origin)
        store->origin->destroy(store->origin);
    pthread_mutex_destroy(&store->fetching);
    pthread_mutex_destroy(&store->collecting);
    closedir(store->listing);
    free(store->folder);
    free(store);
}

struct file_draft *file_draft_begin(struct file_store *store, uint64_t bytes_expected,
                                    struct error *err)
{
    if (folder_check_room(store->folder, bytes_expected, err) < 0)
        return NULL;
    char *path = xasprintf("%s/" DRAFT_PREFIX "XXXXXX", store->folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        error_from_errno(err, errno, "cannot write in %s", store->folder);
        free(path);
        return NULL;
    }
    struct file_draft *draft = NEW(struct file_draft);
    *draft = (struct file_draft){.store = store, .path = path, .fd = fd, .hash = digest_start()};
    return draft;
}

int file_draft_append(struct file_draft *draft, const void *data, size_t length, struct error *err)
{
    if (length > STORED_FILE_BYTES_MAX - draft->length)
        return error_invalid(err, "larger than the limit of %s",
                             count_of(STORED_FILE_BYTES_MAX, "byte").text);
    if (fd_write_all(draft->fd, data, length) < 0)
        return error_from_errno(err, errno, "cannot write in %s", draft->store->folder);
    digest_add(draft->hash, data, length);
    draft->length += length;
    return 0;
}

int file_draft_fd(const struct file_draft *draft)
{
    return draft->fd;
}

size_t file_draft_length(const struct file_draft *draft)
{
    return draft->length;
}

static int publish(const struct file_draft *draft, const char *name)
{
    struct file_store *store = draft->store;
    if (futimens(draft->fd, NULL) < 0 || fsync(draft->fd) < 0)
        return -1;
    pthread_mutex_lock(&store->collecting);
    int rc = renameat(AT_FDCWD, draft->path, store->fd, name);
    pthread_mutex_unlock(&store->collecting);
    return rc < 0 ? -1 : fsync(store->fd);
}

static int keep(struct file_draft *draft, const char *expected, struct digest *name,
                struct error *err)
{
    *name = digest_finish(draft->hash);
    draft->hash = NULL;
    if (expected && !text_equal(expected, name->hex))
        return error_invalid(err,
                             "the content has the SHA-256 %s, not %.64s; did it change meanwhile?",
                             name->hex, expected);
    if (publish(draft, name->hex) < 0)
        return error_from_errno(err, errno, "cannot write in %s", draft->store->folder);
    xstrset(&draft->path, NULL);
    return 0;
}

/* The file goes into the folder first. There it counts as claimed, so no collection takes it from
 * the origin. */
int file_draft_finish(struct file_draft *draft, const char *expected, struct digest *name,
                      struct error *err)
{
    struct file_origin *origin = draft->store->origin;
    int rc = keep(draft, expected, name, err);
    if (rc == 0 && origin)
        rc = origin->put(origin, name->hex, draft->fd, err);
    file_draft_abandon(draft);
    return rc;
}

void file_draft_abandon(struct file_draft *draft)
{
    if (!draft)
        return;
    if (draft->hash)
        digest_finish(draft->hash);
    if (draft->path)
        unlink(draft->path);
    close(draft->fd);
    free(draft->path);
    free(draft);
}

static int refuse_missing(struct error *err)
{
    return error_as(err, ERROR_NOT_FOUND, "the controller does not have it; upload it again");
}

static bool is_in_folder(const struct file_store *store, const char *sha256)
{
    return faccessat(store->fd, sha256, F_OK, 0) == 0;
}

static int check_origin_has(const struct file_store *store, const char *sha256, struct error *err)
{
    int found = store->origin ? store->origin->has(store->origin, sha256, err) : 1;
    return found > 0 ? 0 : found < 0 ? -1 : refuse_missing(err);
}

static int fetch(struct file_store *store, const char *sha256, struct error *err)
{
    struct digest name;
    struct file_draft *draft =
        check_origin_has(store, sha256, err) < 0 ? NULL : file_draft_begin(store, 0, err);
    int rc = draft ? store->origin->fetch(store->origin, sha256, draft, err) : -1;
    if (rc == 0 && (rc = keep(draft, sha256, &name, err)) < 0 && err->kind == ERROR_INVALID)
        error_as(err, ERROR_NOT_FOUND, "the database's copy is damaged; upload it again");
    file_draft_abandon(draft);
    return rc;
}

static int bring_to_folder(struct file_store *store, const char *sha256, struct error *err)
{
    if (!digest_is_valid(sha256))
        return refuse_missing(err);
    if (!store->origin || is_in_folder(store, sha256))
        return 0;
    pthread_mutex_lock(&store->fetching);
    int rc = is_in_folder(store, sha256) ? 0 : fetch(store, sha256, err);
    pthread_mutex_unlock(&store->fetching);
    return rc;
}

int file_store_read_now(const struct file_store *store, const char *sha256, struct error *err)
{
    if (!digest_is_valid(sha256))
        return refuse_missing(err);
    int fd = openat(store->fd, sha256, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    if (errno != ENOENT)
        return error_from_errno(err, errno, "the controller cannot open it");
    if (store->origin)
        return error_as(err, ERROR_UNAVAILABLE,
                        "the controller has yet to fetch it from the database");
    return refuse_missing(err);
}

int file_store_read(struct file_store *store, const char *sha256, struct error *err)
{
    return bring_to_folder(store, sha256, err) < 0 ? -1 : file_store_read_now(store, sha256, err);
}

/* The folder may still have a file that another controller removed from the origin. */
static int claim(struct file_store *store, const char *sha256, struct error *err)
{
    if (bring_to_folder(store, sha256, err) < 0)
        return -1;
    pthread_mutex_lock(&store->collecting);
    int rc = utimensat(store->fd, sha256, NULL, 0) < 0 ? refuse_missing(err)
                                                       : check_origin_has(store, sha256, err);
    pthread_mutex_unlock(&store->collecting);
    return rc;
}

bool file_store_claim(struct file_store *store, const char *sha256)
{
    struct error unused;
    return claim(store, sha256, &unused) == 0;
}

/* What the origin fails to remove goes with a later collection. */
void file_store_remove(struct file_store *store, const char *sha256)
{
    struct error unused;
    if (!digest_is_valid(sha256))
        return;
    unlinkat(store->fd, sha256, 0);
    if (store->origin)
        store->origin->remove(store->origin, sha256, &unused);
}

void file_references_add(json_t *referenced, json_t *document)
{
    const char *key;
    size_t i;
    json_t *member;
    if (json_is_string(document) && digest_is_valid(json_string_value(document)))
        json_put_flag(referenced, json_string_value(document), true);
    json_object_foreach(document, key, member)
        file_references_add(referenced, member);
    json_array_foreach(document, i, member)
        file_references_add(referenced, member);
}

static bool is_claimed(const struct file_store *store, const char *name, int64_t since_wall_ms)
{
    struct stat status;
    if (fstatat(store->fd, name, &status, 0) < 0)
        return errno != ENOENT;
    return status.st_mtime >= since_wall_ms / SECOND_MS;
}

static void clear_folder(struct file_store *store, const json_t *referenced, int64_t since_wall_ms)
{
    DIR *listing = opendir(store->folder);
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        pthread_mutex_lock(&store->collecting);
        if (digest_is_valid(name) && !json_object_get(referenced, name) &&
            !is_claimed(store, name, since_wall_ms))
            unlinkat(store->fd, name, 0);
        pthread_mutex_unlock(&store->collecting);
    }
    closedir(listing);
}

static int clear_origin(struct file_store *store, const json_t *referenced, int64_t since_wall_ms,
                        struct error *err)
{
    json_t *names = store->origin->list_older(store->origin, since_wall_ms, err);
    int rc = names ? 0 : -1;
    for (size_t i = 0; rc == 0 && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        pthread_mutex_lock(&store->collecting);
        if (!json_object_get(referenced, name) && !is_claimed(store, name, since_wall_ms))
            rc = store->origin->remove(store->origin, name, err);
        pthread_mutex_unlock(&store->collecting);
    }
    json_decref(names);
    return rc;
}

/* The folder is cleared first, to make room for what is fetched. Not every hash in `referenced`
 * names a file. */
int file_store_collect(struct file_store *store, json_t *referenced, int64_t grace_ms,
                       struct error *err)
{
    int64_t since_wall_ms = clock_now().wall_ms - grace_ms;
    const char *name;
    json_t *unused;
    clear_folder(store, referenced, since_wall_ms);
    json_object_foreach(referenced, name, unused) {
        if (claim(store, name, err) < 0 && err->kind != ERROR_NOT_FOUND)
            return -1;
    }
    return store->origin ? clear_origin(store, referenced, since_wall_ms, err) : 0;
}
