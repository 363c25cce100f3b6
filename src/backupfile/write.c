#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backupfile/backup_file.h"
#include "base/duration.h"
#include "sys/clock.h"

struct backup_writer {
    struct backup_head head;
    struct file_store *store;
    json_t *hashes;
    size_t next_hash;

    struct archive *archive; /* NULL before the first piece. */
    struct buf *out;         /* During backup_writer_next(). */
    struct buf sums;

    /* The member that is being copied. */
    int fd; /* Or -1. */
    char *name;
    const char *expected_hash; /* Of a stored file. */
    off_t copied_bytes, bytes;
    EVP_MD_CTX *digest;
    char piece[BACKUP_PIECE_BYTES];
};

void backup_head_fini(struct backup_head *head)
{
    json_decref(head->manifest);
    OPENSSL_cleanse(head->key.data, head->key.length);
    buf_fini(&head->key);
    *head = (struct backup_head){0};
}

struct backup_writer *backup_writer_new(struct backup_head *head, int records_fd,
                                        struct file_store *store, json_t *hashes)
{
    struct backup_writer *writer = NEW(struct backup_writer);
    writer->head = *head;
    writer->store = store;
    writer->hashes = hashes;
    writer->fd = records_fd;
    *head = (struct backup_head){0};
    return writer;
}

static la_ssize_t pass_on(struct archive *archive, void *context, const void *data, size_t length)
{
    (void)archive;
    struct backup_writer *writer = context;
    if (!writer->out)
        return -1; /* Freeing an unfinished archive would pad it out. */
    buf_add(writer->out, data, length);
    return (la_ssize_t)length;
}

static int explain(const struct backup_writer *writer, struct error *err)
{
    const char *why = archive_error_string(writer->archive);
    return error_set(err, "libarchive failed: %s", why ? why : "it gave no reason");
}

static int begin_member(struct backup_writer *writer, const char *name, off_t bytes,
                        struct error *err)
{
    xstrset(&writer->name, name);
    writer->bytes = bytes;
    writer->copied_bytes = 0;
    writer->digest = digest_start();

    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, bytes);
    archive_entry_set_mtime(entry, (time_t)(clock_now().wall_ms / SECOND_MS), 0);
    int rc = archive_write_header(writer->archive, entry);
    archive_entry_free(entry);
    return rc == ARCHIVE_OK ? 0 : explain(writer, err);
}

static int add_data(struct backup_writer *writer, const char *data, size_t length,
                    struct error *err)
{
    digest_add(writer->digest, data, length);
    writer->copied_bytes += (off_t)length;
    return archive_write_data(writer->archive, data, length) < 0 ? explain(writer, err) : 0;
}

static int end_member(struct backup_writer *writer, struct error *err)
{
    struct digest digest = digest_finish(writer->digest);
    writer->digest = NULL;
    if (writer->expected_hash && !text_equal(digest.hex, writer->expected_hash))
        return error_set(err, "the stored %s is damaged; delete it and upload it again",
                         writer->name);
    writer->expected_hash = NULL;
    buf_printf(&writer->sums, BACKUP_SUM_LINE, digest.hex, writer->name);
    return 0;
}

static int add_text(struct backup_writer *writer, const char *name, const struct buf *text,
                    struct error *err)
{
    if (begin_member(writer, name, (off_t)text->length, err) < 0 ||
        add_data(writer, text->data, text->length, err) < 0)
        return -1;
    return end_member(writer, err);
}

static int begin_copy(struct backup_writer *writer, const char *name, struct error *err)
{
    struct stat status;
    if (fstat(writer->fd, &status) < 0)
        return error_from_errno(err, errno, "cannot read %s", name);
    return begin_member(writer, name, status.st_size, err);
}

static int copy_piece(struct backup_writer *writer, struct error *err)
{
    if (writer->copied_bytes >= writer->bytes) {
        close(writer->fd);
        writer->fd = -1;
        return end_member(writer, err);
    }
    ssize_t got = pread(writer->fd, writer->piece, sizeof(writer->piece), writer->copied_bytes);
    if (got <= 0)
        return error_from_errno(err, got < 0 ? errno : EIO, "cannot read %s", writer->name);
    return add_data(writer, writer->piece, (size_t)got, err);
}

static int begin_archive(struct backup_writer *writer, struct error *err)
{
    struct archive *archive = writer->archive = archive_write_new();
    if (archive_write_set_format_pax_restricted(archive) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(archive, 0) != ARCHIVE_OK ||
        archive_write_open(archive, writer, NULL, pass_on, NULL) != ARCHIVE_OK)
        return explain(writer, err);
    struct buf manifest = {0};
    json_write(&manifest, writer->head.manifest);
    buf_add_char(&manifest, '\n');
    int rc = add_text(writer, BACKUP_MANIFEST, &manifest, err);
    buf_fini(&manifest);
    if (rc < 0 || add_text(writer, BACKUP_KEY, &writer->head.key, err) < 0)
        return -1;
    return begin_copy(writer, BACKUP_RECORDS, err);
}

static int begin_file(struct backup_writer *writer, struct error *err)
{
    const char *hash = json_string_value(json_array_get(writer->hashes, writer->next_hash++));
    writer->expected_hash = hash;
    writer->fd = file_store_read(writer->store, hash, err);
    if (writer->fd < 0)
        return -1;
    char *name = xasprintf(BACKUP_FILES "%s", hash);
    int rc = begin_copy(writer, name, err);
    free(name);
    return rc;
}

static int end_archive(struct backup_writer *writer, struct error *err)
{
    if (add_text(writer, BACKUP_SUMS, &writer->sums, err) < 0)
        return -1;
    return archive_write_close(writer->archive) == ARCHIVE_OK ? 0 : explain(writer, err);
}

/* The result has the same meaning as that of backup_writer_next(). */
static int advance(struct backup_writer *writer, struct error *err)
{
    int rc;
    if (!writer->archive)
        rc = begin_archive(writer, err);
    else if (writer->fd >= 0)
        rc = copy_piece(writer, err);
    else if (writer->next_hash < json_array_size(writer->hashes))
        rc = begin_file(writer, err);
    else
        return end_archive(writer, err);
    return rc < 0 ? -1 : 1;
}

int backup_writer_next(struct backup_writer *writer, struct buf *out, struct error *err)
{
    int rc = 1;
    writer->out = out;
    for (size_t before = out->length; rc > 0 && out->length == before;)
        rc = advance(writer, err);
    writer->out = NULL;
    return rc;
}

void backup_writer_free(struct backup_writer *writer)
{
    if (!writer)
        return;
    if (writer->archive)
        archive_write_free(writer->archive);
    if (writer->digest)
        digest_finish(writer->digest);
    if (writer->fd >= 0)
        close(writer->fd);
    backup_head_fini(&writer->head);
    json_decref(writer->hashes);
    buf_fini(&writer->sums);
    free(writer->name);
    free(writer);
}
