/* Changing many files in the root so that, whatever happens, all of them end up old or all new.
 *
 *   plan      name every path; nothing is touched
 *   begin     check the free space, write the journal, make the folders
 *   stage     write each new file beside its target, and sync it
 *   swap      rename them into place; each old file stays beside it under another name
 *   commit    from here on the new files count
 *   settle    tidy up if it was committed, and else put the old files back
 *
 * Settling goes only by what is on the disk, may itself be cut short and repeated, and does
 * nothing but rename and delete, so it works after a crash and on a full disk. The exception is a
 * file that is a mount point, whose content is copied in and, if need be, back.
 *
 * Paths are absolute. A symbolic link in the last place is itself what is copied or replaced. */
#ifndef PROBES_FS_TRANSACTION_H
#define PROBES_FS_TRANSACTION_H
#include <sys/types.h>

#include "probes/patch/records.h"

struct transaction {
    const struct root *root;
    json_t *journal; /* See journal.h. */
    json_t *disk_of; /* By folder: the key in `needs` of its file system. */
    json_t *needs;   /* {folder, bytes} for each file system. */
};

/* `id` names the patch. */
void transaction_init(struct transaction *transaction, const struct root *root, const char *id);
void transaction_fini(struct transaction *transaction);

/* Missing folders on the way are planned too. Each path may be planned once. */
int transaction_plan_file(struct transaction *transaction, const char *path, int64_t bytes,
                          struct error *err);
int transaction_plan_removal(struct transaction *transaction, const char *path, struct error *err);

/* `to` becomes what `from` is now, even if that is nothing. This stages itself. */
int transaction_plan_copy(struct transaction *transaction, const char *from, const char *to,
                          struct error *err);

/* A folder that exists keeps its mode. `bytes` will be written in it by other means. */
int transaction_plan_folder(struct transaction *transaction, const char *path, mode_t mode,
                            int64_t bytes, struct error *err);
bool transaction_makes_folder(const struct transaction *transaction, const char *path);

/* Delete a folder at the end if it is empty. Name parents before their children. */
void transaction_plan_pruning(struct transaction *transaction, const char *path);

/* After this, whether it fails or not, call journal_settle(). PATCH_WORK is now an empty folder. */
int transaction_begin(struct transaction *transaction, struct error *err);

/* `fill` writes the content to `fd`. The owner and extended attributes of the old file are kept. */
typedef int content_writer(void *context, int fd, struct error *err);
int transaction_stage_file(struct transaction *transaction, const char *path, mode_t mode,
                           content_writer *fill, void *context, struct error *err);
int transaction_stage_link(struct transaction *transaction, const char *path, const char *target,
                           struct error *err);

/* Stage `object` as a file that anyone may read. */
int transaction_stage_json(struct transaction *transaction, const char *path, json_t *object,
                           struct error *err);

int transaction_swap(struct transaction *transaction, struct error *err);
int transaction_commit(struct transaction *transaction, struct error *err);

/* A content_writer whose context is a FILE. */
int write_from_stream(void *stream, int fd, struct error *err);
#endif
