/* The backup file: a tar archive with the members below, in their order.
 * docs/reference/backup-file.md describes them. Everything here blocks, and holds only a piece of a
 * member in memory at a time.
 */
#ifndef BACKUPFILE_BACKUP_FILE_H
#define BACKUPFILE_BACKUP_FILE_H
#include <stdatomic.h>

#include "sys/file_store.h"

#define BACKUP_FORMAT 1

#define BACKUP_MANIFEST "manifest.json"
#define BACKUP_KEY "muster.key"
#define BACKUP_RECORDS "records.jsonl"
#define BACKUP_FILES "files/" /* One member for each stored file, named by its hash. */
#define BACKUP_SUMS "SHA256SUMS"

#define BACKUP_SUM_LINE "%s  %s\n" /* As sha256sum writes it. */

/* Members are copied in pieces of this size, so that a backup of any size takes little memory. */
#define BACKUP_PIECE_BYTES ((size_t)128 * 1024)

/* The small members. {0} is empty. */
struct backup_head {
    json_t *manifest; /* {format, schema, version, created_at, revision, records, files} */
    struct buf key;   /* The text of the key file. */
};

void backup_head_fini(struct backup_head *head);

/* Takes over `head`, the descriptor of the records' member, and `hashes`, an array that names the
 * files to take from `store`. */
struct backup_writer *backup_writer_new(struct backup_head *head, int records_fd,
                                        struct file_store *store, json_t *hashes);

/* Append the next piece of the archive. Returns 1 while there is more, and 0 with the last. */
int backup_writer_next(struct backup_writer *writer, struct buf *out, struct error *err);
void backup_writer_free(struct backup_writer *writer); /* Accepts NULL. Needs no open store. */

/* Read all of a regular file, and fail unless it is a whole backup of this format. Call
 * backup_head_fini() whatever the outcome. */
int backup_verify(int fd, struct backup_head *head, struct error *err);

/* These two are for a backup that has been verified. */

/* Visit each line of the records, which is {key, body} or {key, sealed}, and is borrowed. */
typedef int backup_record_visitor(void *context, json_t *line, struct error *err);
int backup_read_records(int fd, backup_record_visitor *visit, void *context, struct error *err);

/* Add its files to `store`. Fails soon after another thread has set *stop. */
int backup_unpack_files(int fd, struct file_store *store, const atomic_bool *stop,
                        struct error *err);
#endif
