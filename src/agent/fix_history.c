/* The file has one entry a line, and a later line replaces an earlier one with the same id. Adding
 * a line costs one sync, where replacing the file costs two. */
#include "agent/fix_history.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sys/file.h"

/* At this many lines the file is written afresh, with one line for each entry. */
#define LINES_MAX (4 * (size_t)FIX_HISTORY_ENTRIES_MAX)

/* Far more than LINES_MAX entries take. With a larger file the agent audits, but fails every
 * fix. */
#define FILE_BYTES_MAX (16 << 20)

/* Room is held beyond the file's end. A step that fills the disk must still have its hooks and its
 * undo noted. */
#define RESERVE_BYTES (64 << 10)

struct fix_history {
    char *path;
    struct pool *pool;
    json_t *entries; /* By id, oldest first. */
    size_t lines;    /* In the file; 0 if it may not exist. */
    size_t writes;
};

struct fix_history_write {
    struct job job;
    struct fix_history *history;
    json_t *entry;
    struct buf text;
    bool afresh, failed;
    struct error err;
    void (*synced)(void *context, json_t *entry, const struct error *err);
    void *context;
};

static const char *oldest_id(const struct fix_history *history, bool finished)
{
    const char *id;
    json_t *entry;
    json_object_foreach(history->entries, id, entry) {
        if ((json_get_text(entry, "outcome") != NULL) == finished)
            return id;
    }
    return NULL;
}

static void remember(struct fix_history *history, json_t *entry)
{
    const char *id = json_get_text(entry, "id");
    if (!id)
        return;
    json_object_del(history->entries, id);
    json_object_set(history->entries, id, entry);
    if (json_object_size(history->entries) > FIX_HISTORY_ENTRIES_MAX)
        json_object_del(history->entries, oldest_id(history, true));
}

/* A line that does not parse was never synced, so nothing was done on the strength of it. */
static void read_lines(struct fix_history *history, const struct buf *text)
{
    for (size_t at = 0; at < text->length; at++) {
        size_t length = strcspn(text->data + at, "\n");
        struct error torn;
        json_t *entry = json_parse(text->data + at, length, &torn);
        remember(history, entry);
        json_decref(entry);
        history->lines++;
        at += length;
    }
}

static int load(struct fix_history *history, struct error *err)
{
    struct buf text = {0};
    bool read =
        file_read(history->path, FILE_BYTES_MAX, &text, err) == 0 || err->kind == ERROR_NOT_FOUND;
    if (read)
        read_lines(history, &text);
    buf_fini(&text);
    return read ? 0 : -1;
}

struct fix_history *fix_history_open(const char *state, struct pool *pool, struct error *err)
{
    struct fix_history *history = NEW(struct fix_history);
    *history =
        (struct fix_history){xasprintf("%s/fixes.log", state), pool, .entries = json_object()};
    if (load(history, err) == 0)
        return history;
    fix_history_free(history);
    return NULL;
}

void fix_history_free(struct fix_history *history)
{
    if (!history)
        return;
    json_decref(history->entries);
    free(history->path);
    free(history);
}

json_t *fix_history_find(const struct fix_history *history, const char *id)
{
    return json_object_get(history->entries, id);
}

json_t *fix_history_unfinished(const struct fix_history *history)
{
    const char *id = oldest_id(history, false);
    return id ? fix_history_find(history, id) : NULL;
}

size_t fix_history_writes_pending(const struct fix_history *history)
{
    return history->writes;
}

static int append(const char *path, const struct buf *text, struct error *err)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0 &&
        fd_close_after(fd, fd_write_all(fd, text->data, text->length) < 0 ? -1 : fdatasync(fd)) ==
            0)
        return 0;
    return error_from_errno(err, errno, "cannot write %s", path);
}

/* Not every file system can do this. */
static void reserve_room(const char *path)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        fd_close_after(fd,
                       fallocate(fd, FALLOC_FL_KEEP_SIZE, lseek(fd, 0, SEEK_END), RESERVE_BYTES));
}

/* With no room for a new file, the same lines at the end of the old one mean the same. */
static int write_afresh(const char *path, const struct buf *text, struct error *err)
{
    if (file_replace(path, text->data, text->length, 0600, err) == 0)
        return 0;
    struct error ignored;
    return err->errnum == ENOSPC ? append(path, text, &ignored) : -1;
}

static void write_out(struct job *job)
{
    struct fix_history_write *write = CONTAINER_OF(job, struct fix_history_write, job);
    const char *path = write->history->path;
    int rc = write->afresh ? write_afresh(path, &write->text, &write->err)
                           : append(path, &write->text, &write->err);
    write->failed = rc < 0;
    reserve_room(path);
}

static void written(struct job *job)
{
    struct fix_history_write *write = CONTAINER_OF(job, struct fix_history_write, job);
    write->history->writes--;
    if (write->failed) /* The next write then makes up for this one. */
        write->history->lines = 0;
    write->synced(write->context, write->entry, write->failed ? &write->err : NULL);
    json_decref(write->entry);
    buf_fini(&write->text);
    free(write);
}

/* The newline comes first, to end a line that was torn. */
static void add_line(struct fix_history_write *write, const json_t *entry)
{
    buf_add_char(&write->text, '\n');
    json_write(&write->text, entry);
    write->history->lines++;
}

void fix_history_put(struct fix_history *history, json_t *entry,
                     void (*synced)(void *context, json_t *entry, const struct error *err),
                     void *context)
{
    struct fix_history_write *write = NEW(struct fix_history_write);
    *write = (struct fix_history_write){
        .job = {.work = write_out, .done = written},
        .history = history,
        .entry = entry,
        .afresh = history->lines == 0 || history->lines >= LINES_MAX,
        .synced = synced,
        .context = context,
    };
    remember(history, entry);
    if (write->afresh) {
        const char *id;
        history->lines = 0;
        json_object_foreach(history->entries, id, entry)
            add_line(write, entry);
    } else {
        add_line(write, entry);
    }
    history->writes++;
    pool_submit(history->pool, &write->job);
}

static bool is_stored(const struct fix_history *history)
{
    struct error ignored;
    struct fix_history stored = {.path = history->path, .entries = json_object()};
    bool same = load(&stored, &ignored) == 0 && json_equal(stored.entries, history->entries);
    json_decref(stored.entries);
    return same;
}

void fix_history_restore(struct fix_history *history,
                         void (*synced)(void *context, json_t *entry, const struct error *err),
                         void *context)
{
    if (is_stored(history))
        return;
    history->lines = 0;
    fix_history_put(history, NULL, synced, context);
}
