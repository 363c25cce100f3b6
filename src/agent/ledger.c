/* The file has one entry a line, and a later line replaces an earlier one with the same id. Adding
 * a line costs one sync, where replacing the file costs two. */
#include "agent/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sys/file.h"

#define LINES_MAX (4 * (size_t)LEDGER_ENTRIES_MAX) /* Then the file is written afresh. */
#define FILE_BYTES_MAX (16 << 20)

struct ledger {
    char *path;
    struct pool *pool;
    json_t *entries; /* By id, oldest first. */
    size_t lines;    /* In the file; 0 if it may not exist. */
    size_t writes;
};

struct ledger_write {
    struct job job;
    struct ledger *ledger;
    json_t *entry;
    struct buf text;
    bool afresh, failed;
    struct error err;
    void (*synced)(void *context, json_t *entry, const struct error *err);
    void *context;
};

static const char *oldest_id(const struct ledger *ledger, bool finished)
{
    const char *id;
    json_t *entry;
    json_object_foreach(ledger->entries, id, entry) {
        if ((json_get_text(entry, "outcome") != NULL) == finished)
            return id;
    }
    return NULL;
}

static void remember(struct ledger *ledger, json_t *entry)
{
    const char *id = json_get_text(entry, "id");
    if (!id)
        return;
    json_object_del(ledger->entries, id);
    json_object_set(ledger->entries, id, entry);
    if (json_object_size(ledger->entries) > LEDGER_ENTRIES_MAX)
        json_object_del(ledger->entries, oldest_id(ledger, true));
}

/* A line that does not parse was never synced, so nothing was done on the strength of it. */
static void read_lines(struct ledger *ledger, const struct buf *text)
{
    for (size_t at = 0; at < text->length; at++) {
        size_t length = strcspn(text->data + at, "\n");
        struct error torn;
        json_t *entry = json_parse(text->data + at, length, &torn);
        remember(ledger, entry);
        json_decref(entry);
        ledger->lines++;
        at += length;
    }
}

static int load(struct ledger *ledger, struct error *err)
{
    struct buf text = {0};
    bool read =
        file_read(ledger->path, FILE_BYTES_MAX, &text, err) == 0 || err->kind == ERROR_NOT_FOUND;
    if (read)
        read_lines(ledger, &text);
    buf_fini(&text);
    return read ? 0 : -1;
}

struct ledger *ledger_open(const char *state, struct pool *pool, struct error *err)
{
    struct ledger *ledger = NEW(struct ledger);
    *ledger = (struct ledger){xasprintf("%s/fixes.log", state), pool, .entries = json_object()};
    if (load(ledger, err) == 0)
        return ledger;
    ledger_free(ledger);
    return NULL;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    json_decref(ledger->entries);
    free(ledger->path);
    free(ledger);
}

json_t *ledger_find(const struct ledger *ledger, const char *id)
{
    return json_object_get(ledger->entries, id);
}

json_t *ledger_unfinished(const struct ledger *ledger)
{
    const char *id = oldest_id(ledger, false);
    return id ? ledger_find(ledger, id) : NULL;
}

size_t ledger_writes_pending(const struct ledger *ledger)
{
    return ledger->writes;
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

static void write_out(struct job *job)
{
    struct ledger_write *write = CONTAINER_OF(job, struct ledger_write, job);
    const char *path = write->ledger->path;
    int rc = write->afresh
                 ? file_replace(path, write->text.data, write->text.length, 0600, &write->err)
                 : append(path, &write->text, &write->err);
    write->failed = rc < 0;
}

static void written(struct job *job)
{
    struct ledger_write *write = CONTAINER_OF(job, struct ledger_write, job);
    write->ledger->writes--;
    if (write->failed) /* The next write then makes up for this one. */
        write->ledger->lines = 0;
    write->synced(write->context, write->entry, write->failed ? &write->err : NULL);
    json_decref(write->entry);
    buf_fini(&write->text);
    free(write);
}

/* The newline comes first, to end a line that was torn. */
static void add_line(struct ledger_write *write, const json_t *entry)
{
    buf_add_char(&write->text, '\n');
    json_write(&write->text, entry);
    write->ledger->lines++;
}

void ledger_put(struct ledger *ledger, json_t *entry,
                void (*synced)(void *context, json_t *entry, const struct error *err),
                void *context)
{
    struct ledger_write *write = NEW(struct ledger_write);
    *write = (struct ledger_write){
        .job = {.work = write_out, .done = written},
        .ledger = ledger,
        .entry = entry,
        .afresh = ledger->lines == 0 || ledger->lines >= LINES_MAX,
        .synced = synced,
        .context = context,
    };
    remember(ledger, entry);
    if (write->afresh) {
        const char *id;
        ledger->lines = 0;
        json_object_foreach(ledger->entries, id, entry)
            add_line(write, entry);
    } else {
        add_line(write, entry);
    }
    ledger->writes++;
    pool_submit(ledger->pool, &write->job);
}

static bool is_stored(const struct ledger *ledger)
{
    struct error ignored;
    struct ledger stored = {.path = ledger->path, .entries = json_object()};
    bool same = load(&stored, &ignored) == 0 && json_equal(stored.entries, ledger->entries);
    json_decref(stored.entries);
    return same;
}

void ledger_restore(struct ledger *ledger,
                    void (*synced)(void *context, json_t *entry, const struct error *err),
                    void *context)
{
    if (is_stored(ledger))
        return;
    ledger->lines = 0;
    ledger_put(ledger, NULL, synced, context);
}
