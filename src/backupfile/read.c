#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backupfile/backup_file.h"

/* The manifest and the key are read into memory, and so is one line of the records at a time. A
 * backup with a larger one is refused. */
#define HEAD_MEMBER_BYTES_MAX 65536
#define LINE_BYTES_MAX ((size_t)256 << 20)
#define TAR_END_BYTES 1024

struct backup_reader {
    struct archive *archive;
    int64_t file_bytes;
    const char *name; /* Of the present member; NULL past the last. */
    int64_t member_bytes;
    struct buf sums; /* Of the members so far, when verifying. */
    char piece[BACKUP_PIECE_BYTES];
};

static int refuse(const struct backup_reader *reader, struct error *err)
{
    const char *why = archive_error_string(reader->archive);
    return error_invalid(err, "it is truncated or damaged (%s)", why ? why : "it ends early");
}

static int next_member(struct backup_reader *reader, struct error *err)
{
    struct archive_entry *entry;
    int rc = archive_read_next_header(reader->archive, &entry);
    reader->name = rc == ARCHIVE_OK ? archive_entry_pathname(entry) : NULL;
    reader->member_bytes = reader->name ? archive_entry_size(entry) : 0;
    /* A sparse member could take far longer to read than its file would. */
    if (reader->member_bytes > reader->file_bytes)
        return error_invalid(err, "it is truncated or damaged (a member is larger than the whole)");
    return reader->name || rc == ARCHIVE_EOF ? 0 : refuse(reader, err);
}

static void reader_close(struct backup_reader *reader)
{
    if (!reader)
        return;
    archive_read_free(reader->archive);
    buf_fini(&reader->sums);
    free(reader);
}

/* The new reader stands at the manifest. */
static struct backup_reader *reader_open(int fd, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_SET) < 0) {
        error_invalid(err, "it is not a regular file");
        return NULL;
    }
    struct backup_reader *reader = NEW(struct backup_reader);
    reader->file_bytes = status.st_size;
    reader->archive = archive_read_new();
    if (archive_read_support_format_tar(reader->archive) == ARCHIVE_OK &&
        archive_read_open_fd(reader->archive, fd, BACKUP_PIECE_BYTES) == ARCHIVE_OK &&
        next_member(reader, err) == 0 && text_equal(reader->name, BACKUP_MANIFEST))
        return reader;
    error_invalid(err, "it is not a backup, which is an uncompressed tar archive that starts "
                       "with " BACKUP_MANIFEST);
    reader_close(reader);
    return NULL;
}

/* Returns how many bytes are in `piece`: 0 at the member's end. */
static ssize_t read_piece(struct backup_reader *reader, struct error *err)
{
    ssize_t got = archive_read_data(reader->archive, reader->piece, sizeof(reader->piece));
    return got < 0 ? refuse(reader, err) : got;
}

/* The hash that the present member is named by, or NULL if that is no stored file. */
static const char *file_hash(const struct backup_reader *reader)
{
    bool is_file = reader->name && text_starts_with(reader->name, BACKUP_FILES);
    return is_file ? reader->name + strlen(BACKUP_FILES) : NULL;
}

/* Note the present member's sum, and append it to `text` unless that is NULL. */
static int sum_member(struct backup_reader *reader, struct buf *text, struct error *err)
{
    EVP_MD_CTX *context = digest_start();
    ssize_t got;
    while ((got = read_piece(reader, err)) > 0) {
        digest_add(context, reader->piece, (size_t)got);
        if (text)
            buf_add(text, reader->piece, (size_t)got);
    }
    struct digest digest = digest_finish(context);
    if (got < 0)
        return -1;
    if (file_hash(reader) && !text_equal(digest.hex, file_hash(reader)))
        return error_invalid(err, "it is damaged: %.80s does not have that hash", reader->name);
    buf_printf(&reader->sums, BACKUP_SUM_LINE, digest.hex, reader->name);
    return 0;
}

static int expect(const struct backup_reader *reader, const char *name, int64_t bytes_max,
                  struct error *err)
{
    if (!text_equal(reader->name, name))
        return error_invalid(err, "it is truncated or damaged: %s is missing", name);
    if (reader->member_bytes > bytes_max)
        return error_invalid(err, "it is damaged: %s is too large", name);
    return 0;
}

/* Sum up the member of this name, which must be the present one, and go on to the next. */
static int pass_member(struct backup_reader *reader, const char *name, struct buf *text,
                       struct error *err)
{
    if (expect(reader, name, text ? HEAD_MEMBER_BYTES_MAX : INT64_MAX, err) < 0 ||
        sum_member(reader, text, err) < 0)
        return -1;
    return next_member(reader, err);
}

static int read_manifest(struct backup_reader *reader, json_t **manifest, struct error *err)
{
    struct buf text = {0};
    struct error unused;
    int rc = pass_member(reader, BACKUP_MANIFEST, &text, err);
    *manifest = rc == 0 ? json_parse(text.data, text.length, &unused) : NULL;
    buf_fini(&text);
    int64_t format = json_get_int(*manifest, "format", 0);
    if (rc == 0 && format > BACKUP_FORMAT)
        return error_invalid(err,
                             "it was written by a newer release of Muster (format %" PRId64
                             "; this one knows %d); run that release",
                             format, BACKUP_FORMAT);
    if (rc == 0 && format < 1)
        return error_invalid(err, "it is damaged, or no backup: " BACKUP_MANIFEST " has no format");
    return rc;
}

static int check_sums(struct backup_reader *reader, struct error *err)
{
    size_t length = reader->sums.length;
    struct buf listed = {0};
    int rc = expect(reader, BACKUP_SUMS, (int64_t)length, err);
    if (rc == 0)
        rc = sum_member(reader, &listed, err);
    if (rc == 0 && (listed.length != length ||
                    memcmp(buf_text(&listed), buf_text(&reader->sums), length) != 0))
        rc = error_invalid(err, "it is damaged: its members do not match " BACKUP_SUMS);
    buf_fini(&listed);
    return rc;
}

static int check_end(struct backup_reader *reader, struct error *err)
{
    if (next_member(reader, err) < 0)
        return -1;
    if (reader->name)
        return error_invalid(err, "it is damaged: a member follows " BACKUP_SUMS);
    if (archive_read_header_position(reader->archive) + TAR_END_BYTES > reader->file_bytes)
        return error_invalid(err, "it is truncated: the archive has no end");
    return 0;
}

static int verify(struct backup_reader *reader, struct backup_head *head, struct error *err)
{
    if (read_manifest(reader, &head->manifest, err) < 0 ||
        pass_member(reader, BACKUP_KEY, &head->key, err) < 0 ||
        pass_member(reader, BACKUP_RECORDS, NULL, err) < 0)
        return -1;
    while (file_hash(reader)) {
        if (pass_member(reader, reader->name, NULL, err) < 0)
            return -1;
    }
    return check_sums(reader, err) < 0 ? -1 : check_end(reader, err);
}

int backup_verify(int fd, struct backup_head *head, struct error *err)
{
    struct backup_reader *reader = reader_open(fd, err);
    int rc = reader ? verify(reader, head, err) : -1;
    reader_close(reader);
    return rc;
}

static int extend_line(struct buf *line, const char *start, const char *end, struct error *err)
{
    buf_add(line, start, (size_t)(end - start));
    if (line->length > LINE_BYTES_MAX)
        return error_invalid(err, "a line of " BACKUP_RECORDS " exceeds the limit of %zu MiB",
                             LINE_BYTES_MAX >> 20);
    return 0;
}

static int visit_line(struct buf *text, backup_record_visitor *visit, void *context,
                      struct error *err)
{
    json_t *line = json_parse(text->data, text->length, err);
    int rc = line ? visit(context, line, err) : error_prefix(err, "a line of " BACKUP_RECORDS);
    json_decref(line);
    buf_truncate(text, 0);
    return rc;
}

static int visit_lines(struct backup_reader *reader, struct buf *text, backup_record_visitor *visit,
                       void *context, struct error *err)
{
    ssize_t got;
    while ((got = read_piece(reader, err)) > 0) {
        const char *start = reader->piece, *end = start + got;
        for (const char *stop; (stop = memchr(start, '\n', (size_t)(end - start)));) {
            if (extend_line(text, start, stop, err) < 0 ||
                visit_line(text, visit, context, err) < 0)
                return -1;
            start = stop + 1;
        }
        if (extend_line(text, start, end, err) < 0)
            return -1;
    }
    return got < 0 ? -1 : text->length > 0 ? visit_line(text, visit, context, err) : 0;
}

int backup_read_records(int fd, backup_record_visitor *visit, void *context, struct error *err)
{
    struct buf text = {0};
    struct backup_reader *reader = reader_open(fd, err);
    int rc = reader ? 0 : -1;
    while (rc == 0 && reader->name && !text_equal(reader->name, BACKUP_RECORDS))
        rc = next_member(reader, err);
    if (rc == 0 && (rc = expect(reader, BACKUP_RECORDS, INT64_MAX, err)) == 0)
        rc = visit_lines(reader, &text, visit, context, err);
    buf_fini(&text);
    reader_close(reader);
    return rc;
}

static int fill_draft(struct backup_reader *reader, struct file_draft *draft,
                      const atomic_bool *stop, struct error *err)
{
    ssize_t got;
    while ((got = read_piece(reader, err)) > 0) {
        if (*stop)
            return error_as(err, ERROR_UNAVAILABLE, "told to stop");
        if (file_draft_append(draft, reader->piece, (size_t)got, err) < 0)
            return -1;
    }
    return got < 0 ? -1 : 0;
}

static int unpack_file(struct backup_reader *reader, struct file_store *store,
                       const atomic_bool *stop, struct error *err)
{
    struct digest name;
    struct file_draft *draft = file_draft_begin(store, (uint64_t)reader->member_bytes, err);
    if (draft && fill_draft(reader, draft, stop, err) == 0)
        return file_draft_finish(draft, file_hash(reader), &name, err);
    file_draft_abandon(draft);
    return -1;
}

int backup_unpack_files(int fd, struct file_store *store, const atomic_bool *stop,
                        struct error *err)
{
    struct backup_reader *reader = reader_open(fd, err);
    int rc = reader ? 0 : -1;
    while (rc == 0 && (rc = next_member(reader, err)) == 0 && reader->name) {
        if (file_hash(reader))
            rc = unpack_file(reader, store, stop, err);
    }
    reader_close(reader);
    return rc;
}
