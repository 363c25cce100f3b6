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
    int fd;                     /* The listing's. */
    pthread_mutex_t collecting; /* So that a file is not removed just after a claim. */
};

struct file_draft {
    struct file_store *store;
    char *path;
    int fd;
    EVP_MD_CTX *hash;
    size_t length;
};

struct file_store *file_store_open(const char *folder, struct error *err)
{
    if (folder_make(folder, 0700, err) < 0)
        return NULL;
    DIR *listing = opendir(folder);
    if (!listing) {
        error_from_errno(err, errno, "cannot open the folder %s", folder);
        return NULL;
    }
    struct file_store *store = NEW(struct file_store);
    *store =
        (struct file_store){.folder = xstrdup(folder), .listing = listing, .fd = dirfd(listing)};
    pthread_mutex_init(&store->collecting, NULL);
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (text_starts_with(entry->d_name, DRAFT_PREFIX))
            unlinkat(store->fd, entry->d_name, 0);
    }
    return store;
}

void file_store_close(struct file_store *store)
{
    if (!store)
        return;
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

int file_draft_finish(struct file_draft *draft, const char *expected, struct digest *name,
                      struct error *err)
{
    int rc = 0;
    *name = digest_finish(draft->hash);
    draft->hash = NULL;
    if (expected && !text_equal(expected, name->hex))
        rc = error_invalid(err,
                           "the content has the SHA-256 %s, not %.64s; did it change meanwhile?",
                           name->hex, expected);
    else if (publish(draft, name->hex) < 0)
        rc = error_from_errno(err, errno, "cannot write in %s", draft->store->folder);
    else
        xstrset(&draft->path, NULL);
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

int file_store_read(const struct file_store *store, const char *sha256, struct error *err)
{
    bool valid = digest_is_valid(sha256);
    int fd = valid ? openat(store->fd, sha256, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0)
        return fd;
    if (valid && errno != ENOENT)
        return error_from_errno(err, errno, "the controller cannot open it");
    return error_as(err, ERROR_NOT_FOUND, "the controller does not have it; upload it again");
}

bool file_store_claim(struct file_store *store, const char *sha256)
{
    pthread_mutex_lock(&store->collecting);
    bool stored = digest_is_valid(sha256) && utimensat(store->fd, sha256, NULL, 0) == 0;
    pthread_mutex_unlock(&store->collecting);
    return stored;
}

void file_store_remove(struct file_store *store, const char *sha256)
{
    if (digest_is_valid(sha256))
        unlinkat(store->fd, sha256, 0);
}

void file_pins_add(json_t *pins, json_t *document)
{
    const char *key;
    size_t i;
    json_t *member;
    if (json_is_string(document) && digest_is_valid(json_string_value(document)))
        json_put_flag(pins, json_string_value(document), true);
    json_object_foreach(document, key, member)
        file_pins_add(pins, member);
    json_array_foreach(document, i, member)
        file_pins_add(pins, member);
}

static void remove_if_unclaimed(struct file_store *store, const char *name, int64_t since_wall_ms)
{
    struct stat status;
    pthread_mutex_lock(&store->collecting);
    if (fstatat(store->fd, name, &status, 0) == 0 && status.st_mtime < since_wall_ms / SECOND_MS)
        unlinkat(store->fd, name, 0);
    pthread_mutex_unlock(&store->collecting);
}

void file_store_collect(struct file_store *store, const json_t *pins, int64_t grace_ms)
{
    int64_t since_wall_ms = clock_now().wall_ms - grace_ms;
    DIR *listing = opendir(store->folder);
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (json_object_get(pins, entry->d_name))
            file_store_claim(store, entry->d_name);
        else if (digest_is_valid(entry->d_name))
            remove_if_unclaimed(store, entry->d_name, since_wall_ms);
    }
    closedir(listing);
}
