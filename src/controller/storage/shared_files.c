#include "controller/storage/shared_files.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/blobs.h"
#include "sys/clock.h"

struct line {
    pthread_mutex_t mutex;
    struct store *store;
};

struct shared_files {
    struct file_origin origin;
    struct line writing, reading;
};

struct upload {
    const struct file_origin *origin;
    int fd;
    char *bytes;
};

static struct shared_files *shared_of(struct file_origin *origin)
{
    return CONTAINER_OF(origin, struct shared_files, origin);
}

static struct store *hold(struct line *line)
{
    pthread_mutex_lock(&line->mutex);
    return line->store;
}

static int release_after(struct line *line, int rc)
{
    pthread_mutex_unlock(&line->mutex);
    return rc;
}

static int check_wanted(const struct file_origin *origin, struct error *err)
{
    return origin->interrupted ? error_as(err, ERROR_UNAVAILABLE, "the controller is stopping") : 0;
}

static int read_chunk(void *context, int64_t number, struct buf *chunk, struct error *err)
{
    const struct upload *upload = context;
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
    struct line *line = &shared_of(origin)->writing;
    struct upload upload = {origin, fd, xmalloc(BLOB_CHUNK_BYTES)};
    int rc = blob_put(hold(line), sha256, clock_now().wall_ms, read_chunk, &upload, err);
    free(upload.bytes);
    return release_after(line, rc);
}

static int remove_file(struct file_origin *origin, const char *sha256, struct error *err)
{
    struct line *line = &shared_of(origin)->writing;
    if (check_wanted(origin, err) < 0)
        return -1;
    return release_after(line, blob_remove(hold(line), sha256, err));
}

static int has(struct file_origin *origin, const char *sha256, struct error *err)
{
    struct line *line = &shared_of(origin)->reading;
    if (check_wanted(origin, err) < 0)
        return -1;
    return release_after(line, blob_exists(hold(line), sha256, err));
}

static int fetch(struct file_origin *origin, const char *sha256, struct file_draft *draft,
                 struct error *err)
{
    struct line *line = &shared_of(origin)->reading;
    struct buf chunk = {0};
    bool failed = false;
    for (int64_t number = 0; !failed && (number == 0 || chunk.length > 0); number++)
        failed = check_wanted(origin, err) < 0 ||
                 release_after(line, blob_read(hold(line), sha256, number, &chunk, err)) < 0 ||
                 file_draft_append(draft, buf_text(&chunk), chunk.length, err) < 0;
    buf_fini(&chunk);
    return failed ? -1 : 0;
}

static json_t *list_older(struct file_origin *origin, int64_t wall_ms, struct error *err)
{
    struct line *line = &shared_of(origin)->reading;
    json_t *names = blobs_older_than(hold(line), wall_ms, err);
    release_after(line, 0);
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
