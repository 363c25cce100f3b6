#include "controller/storage/shared_files.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/blobs.h"
#include "sys/clock.h"

struct locked_store {
    pthread_mutex_t mutex;
    struct store *store;
};

struct shared_files {
    struct file_origin origin;
    struct locked_store writing, reading;
};

struct blob_upload {
    const struct file_origin *origin;
    int fd;
    char *bytes;
};

static struct shared_files *shared_of(struct file_origin *origin)
{
    return CONTAINER_OF(origin, struct shared_files, origin);
}

static struct store *lock(struct locked_store *connection)
{
    pthread_mutex_lock(&connection->mutex);
    return connection->store;
}

static int unlock_after(struct locked_store *connection, int rc)
{
    pthread_mutex_unlock(&connection->mutex);
    return rc;
}

static int check_wanted(const struct file_origin *origin, struct error *err)
{
    return origin->interrupted ? error_as(err, ERROR_UNAVAILABLE, "the controller is stopping") : 0;
}

static int read_chunk(void *context, int64_t number, struct buf *chunk, struct error *err)
{
    const struct blob_upload *upload = context;
    if (check_wanted(upload->origin, err) < 0)
        return -1;
    ssize_t got = pread(upload->fd, upload->bytes, BLOB_CHUNK_BYTES, number * BLOB_CHUNK_BYTES);
    if (got < 0)
        return error_from_errno(err, errno, "cannot read the uploaded file back");
    buf_truncate(chunk, 0);
    buf_add(chunk, upload->bytes, (size_t)got);
    return 0;
}

static int put(struct file_origin *origin, const char *sha256, int fd, struct error *err)
{
    struct locked_store *connection = &shared_of(origin)->writing;
    struct blob_upload upload = {origin, fd, xmalloc(BLOB_CHUNK_BYTES)};
    int rc = blob_put(lock(connection), sha256, clock_now().wall_ms, read_chunk, &upload, err);
    free(upload.bytes);
    return unlock_after(connection, rc);
}

static int remove_file(struct file_origin *origin, const char *sha256, struct error *err)
{
    struct locked_store *connection = &shared_of(origin)->writing;
    if (check_wanted(origin, err) < 0)
        return -1;
    return unlock_after(connection, blob_remove(lock(connection), sha256, err));
}

static int has(struct file_origin *origin, const char *sha256, struct error *err)
{
    struct locked_store *connection = &shared_of(origin)->reading;
    if (check_wanted(origin, err) < 0)
        return -1;
    return unlock_after(connection, blob_exists(lock(connection), sha256, err));
}

static int fetch(struct file_origin *origin, const char *sha256, struct file_draft *draft,
                 struct error *err)
{
    struct locked_store *connection = &shared_of(origin)->reading;
    struct buf chunk = {0};
    bool failed = false;
    for (int64_t number = 0; !failed && (number == 0 || chunk.length > 0); number++)
        failed = check_wanted(origin, err) < 0 ||
                 unlock_after(connection,
                              blob_read(lock(connection), sha256, number, &chunk, err)) < 0 ||
                 file_draft_append(draft, buf_text(&chunk), chunk.length, err) < 0;
    buf_fini(&chunk);
    return failed ? -1 : 0;
}

static json_t *list_older(struct file_origin *origin, int64_t wall_ms, struct error *err)
{
    struct locked_store *connection = &shared_of(origin)->reading;
    json_t *names = blobs_older_than(lock(connection), wall_ms, err);
    unlock_after(connection, 0);
    return names;
}

static void destroy(struct file_origin *origin)
{
    struct shared_files *shared = shared_of(origin);
    store_close(shared->writing.store);
    store_close(shared->reading.store);
    pthread_mutex_destroy(&shared->writing.mutex);
    pthread_mutex_destroy(&shared->reading.mutex);
    free(shared);
}

struct file_origin *shared_files_new(struct store *for_writing, struct store *for_reading)
{
    struct shared_files *shared = NEW(struct shared_files);
    *shared = (struct shared_files){
        .origin = {put, fetch, has, remove_file, list_older, destroy, false},
        .writing.store = for_writing,
        .reading.store = for_reading,
    };
    pthread_mutex_init(&shared->writing.mutex, NULL);
    pthread_mutex_init(&shared->reading.mutex, NULL);
    return &shared->origin;
}
