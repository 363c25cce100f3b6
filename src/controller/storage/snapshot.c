#include "controller/storage/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "controller/pki/authority.h"
#include "store/sql.h"
#include "sys/clock.h"
#include "sys/file.h"

struct record_dump {
    struct store *store;
    struct file_draft *draft;
    struct buf unwritten;
    json_t *referenced;
    json_int_t records, revision;
};

/* Not file_draft_append(): with history, the records may be larger than a stored file can be. */
static int write_out(struct record_dump *dump, struct error *err)
{
    struct buf *lines = &dump->unwritten;
    if (fd_write_all(file_draft_fd(dump->draft), buf_text(lines), lines->length) < 0)
        return error_from_errno(err, errno, "cannot write the records in the data folder");
    buf_truncate(lines, 0);
    return 0;
}

static json_t *line_of(const struct seal_key *seal, const char *key, json_t *body,
                       struct error *err)
{
    if (!seal_covers(key))
        return json_pack("{so sO}", "key", json_text(key), "body", body);
    struct buf text = {0};
    json_t *line = NULL;
    json_write(&text, body);
    if (seal_close(seal, key, &text, err) == 0)
        line = json_pack("{so ss}", "key", json_text(key), "sealed", text.data);
    buf_fini(&text);
    return line;
}

static int dump_record(void *context, const char *key, json_t *body, struct error *err)
{
    struct record_dump *dump = context;
    json_t *line = line_of(&dump->store->key, key, body, err);
    if (!line)
        return -1;
    json_write(&dump->unwritten, line);
    buf_add_char(&dump->unwritten, '\n');
    json_decref(line);
    dump->records++;
    if (record_may_name_file(key) || text_starts_with(key, HISTORY_FILES))
        file_references_add(dump->referenced, body);
    if (text_equal(key, REVISION_KEY))
        dump->revision = json_get_int(body, "revision", 0);
    return dump->unwritten.length < BACKUP_PIECE_BYTES ? 0 : write_out(dump, err);
}

/* Returns a descriptor of a nameless file with the records, one a line. */
static int dump_records(struct record_dump *dump, struct file_store *files, struct error *err)
{
    int fd = -1;
    dump->draft = file_draft_begin(files, 0, err);
    if (dump->draft && store_load(dump->store, dump_record, dump, err) == 0 &&
        write_out(dump, err) == 0) {
        fd = fcntl(file_draft_fd(dump->draft), F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            error_from_errno(err, errno, "cannot keep the records");
    }
    file_draft_abandon(dump->draft);
    buf_fini(&dump->unwritten);
    return fd;
}

/* A check may name the hash of a file that was never uploaded. */
static json_t *list_stored(struct file_store *files, json_t *referenced, struct error *err)
{
    const char *hash;
    json_t *unused, *stored = json_array();
    json_object_foreach(referenced, hash, unused) {
        int fd = file_store_read(files, hash, err);
        if (fd >= 0) {
            close(fd);
            json_array_append_new(stored, json_string(hash));
        } else if (err->kind != ERROR_NOT_FOUND) {
            json_decref(stored);
            return NULL;
        }
    }
    return stored;
}

struct backup_writer *snapshot_take(const struct options *options, const struct data_folder *folder,
                                    struct file_store *files, struct error *err)
{
    struct backup_head head = {0};
    struct backup_writer *writer = NULL;
    struct record_dump dump = {.referenced = json_object()};
    int64_t wall_ms = clock_now().wall_ms;
    int fd = -1;
    dump.store = database_open(options, folder, "backup", DATABASE_TIMEOUT_MS, err);
    if (dump.store && database_read_key_text(options, folder, &head.key, err) == 0)
        fd = dump_records(&dump, files, err);
    store_close(dump.store);

    json_t *hashes = fd < 0 ? NULL : list_stored(files, dump.referenced, err);
    if (hashes) {
        head.manifest =
            json_pack("{si sI ss so sI sI sI}", "format", BACKUP_FORMAT, "schema",
                      (json_int_t)sql_schema_version, "version", MUSTER_VERSION, "created_at",
                      json_time(wall_ms), "revision", dump.revision, "records", dump.records,
                      "files", (json_int_t)json_array_size(hashes));
        writer = backup_writer_new(&head, fd, files, hashes);
    } else if (fd >= 0) {
        close(fd);
    }
    backup_head_fini(&head);
    json_decref(dump.referenced);
    return writer;
}

static json_t *body_of(const struct seal_key *seal, const char *key, json_t *line,
                       struct error *err)
{
    struct buf text = {0};
    json_t *body = NULL;
    if (!seal_covers(key))
        body = json_incref(json_object_get(line, "body"));
    else if (seal_open(seal, key, json_get_text_or(line, "sealed", ""), &text, err) == 0)
        body = json_parse(text.data, text.length, err);
    buf_fini(&text);
    if (json_is_object(body))
        return body;
    json_decref(body);
    error_invalid(err, "it is damaged: the record %.200s cannot be read", key);
    return NULL;
}

struct record_load {
    struct snapshot *snapshot;
    char *last_key;
};

static int load_line(void *context, json_t *line, struct error *err)
{
    struct record_load *load = context;
    struct snapshot *snapshot = load->snapshot;
    const char *key = json_get_text(line, "key");
    if (!key || (load->last_key && strcmp(load->last_key, key) >= 0))
        return error_invalid(err, "it is damaged: its records are not in the order of their keys");
    xstrset(&load->last_key, key);
    json_t *body = body_of(&snapshot->key, key, line, err);
    if (!body)
        return -1;
    if (text_starts_with(key, HISTORY_PREFIX)) {
        json_decref(body);
        return 0;
    }
    batch_put(&snapshot->records, body, "%s", key);
    return core_load(snapshot->core, key, body, err);
}

static int load_records(struct snapshot *snapshot, struct error *err)
{
    struct record_load load = {.snapshot = snapshot};
    int rc = backup_read_records(snapshot->fd, load_line, &load, err);
    free(load.last_key);
    return rc;
}

static int read_head(struct snapshot *snapshot, struct error *err)
{
    const json_t *manifest = snapshot->head.manifest;
    int64_t schema = json_get_int(manifest, "schema", 0);
    if (schema > sql_schema_version)
        return error_invalid(err,
                             "it was written by a newer release of Muster (schema %" PRId64
                             "; this one knows %" PRId64 "); run that release",
                             schema, sql_schema_version);
    if (time_parse(json_get_text_or(manifest, "created_at", ""), &snapshot->taken_wall_ms, err) < 0)
        return error_prefix(err, BACKUP_MANIFEST ": created_at");
    if (database_derive_key(&snapshot->head.key, &snapshot->key, err) < 0)
        return error_prefix(err, BACKUP_KEY);
    return 0;
}

static int check_roots(const struct core *core, struct error *err)
{
    json_t *record = authority_record(core, ROOTS_KEY);
    if (!record)
        return error_invalid(err, "it is damaged: it has no CA");
    struct roots roots;
    int rc = roots_read(&roots, record, err);
    roots_fini(&roots);
    return rc;
}

int snapshot_open(struct snapshot *snapshot, const char *path, struct error *err)
{
    /* O_NONBLOCK, so that a pipe is refused and not waited for. */
    *snapshot = (struct snapshot){.fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (snapshot->fd < 0)
        return error_from_errno(err, errno, "cannot open it");
    if (backup_verify(snapshot->fd, &snapshot->head, err) < 0 || read_head(snapshot, err) < 0)
        return -1;
    snapshot->core = core_new(random_seed(), clock_now());
    return load_records(snapshot, err) < 0 ? -1 : check_roots(snapshot->core, err);
}

void snapshot_close(struct snapshot *snapshot)
{
    core_free(snapshot->core);
    batch_fini(&snapshot->records);
    OPENSSL_cleanse(&snapshot->key, sizeof(snapshot->key));
    backup_head_fini(&snapshot->head);
    if (snapshot->fd >= 0)
        close(snapshot->fd);
}

struct history_copy {
    const struct snapshot *snapshot;
    const atomic_bool *stop;
    struct store *store;
};

static int copy_line(void *context, json_t *line, struct error *err)
{
    const struct history_copy *copy = context;
    const char *key = json_get_text_or(line, "key", "");
    if (*copy->stop)
        return error_as(err, ERROR_UNAVAILABLE, "told to stop");
    if (!text_starts_with(key, HISTORY_PREFIX))
        return 0;
    json_t *body = body_of(&copy->snapshot->key, key, line, err);
    int rc = body ? store_feed_record(copy->store, key, body, err) : -1;
    json_decref(body);
    return rc;
}

static int copy_history(void *context, struct store *store, struct error *err)
{
    struct history_copy *copy = context;
    copy->store = store;
    return backup_read_records(copy->snapshot->fd, copy_line, copy, err);
}

enum commit_outcome snapshot_commit(const struct snapshot *snapshot, struct store *store,
                                    const atomic_bool *stop, struct error *err)
{
    struct history_copy copy = {.snapshot = snapshot, .stop = stop};
    return store_commit_fed(store, &snapshot->records, copy_history, &copy, err);
}
