/* The one way in which a fix changes the host's files. A fix makes a transaction, changes files
 * through it, and ends it. A new file keeps the old one's extended attributes, and its mode and
 * owner unless others are wanted.
 *
 * A direct transaction changes each path at once, in one atomic step, and follows symbolic links.
 * A crash between two of its steps leaves the first one done. Before each step it saves what that
 * replaces (saved/saving.h), and if it fails with all as it was, it calls the fix untouched.
 *
 * A journalled transaction leaves all of its paths old or all of them new, whatever happens:
 *   plan     name every path, in a file_plan; nothing is touched
 *   begin    check the free space, write the journal, make the folders and set their attributes
 *   write    put each new file beside its target, and sync it
 *   swap     rename them into place; each old file stays under another name
 *   commit   from here on the new files count
 *   end      tidy up if it was committed, and else put the old files back
 * After a crash, journal_settle() does what the end would have done. */
#ifndef PROBES_FS_TRANSACTION_H
#define PROBES_FS_TRANSACTION_H
#include "probes/fs/draft.h"
#include "probes/fs/file_plan.h"
#include "probes/saved/saving.h"

/* A transaction borrows what it is given. The plan may grow until transaction_begin(). */
NEVER_NULL struct transaction *transaction_new_direct(const struct root *root,
                                                      struct saving *saving);
NEVER_NULL struct transaction *transaction_new_journalled(struct file_plan *plan);

/* End and free a transaction. `rc` says whether the fix has succeeded so far; if it is -1, `err`
 * holds the reason, and what can be put back is. Returns the outcome of the whole. */
int transaction_end(struct transaction *transaction, int rc, struct error *err);

/* Give a file all of `content`, which must be seekable. A direct transaction makes any missing
 * folders; a journalled one has made those of its plan. */
int transaction_write(struct transaction *transaction, const char *path, FILE *content,
                      struct attributes wanted, struct error *err);
int transaction_write_text(struct transaction *transaction, const char *path, const char *text,
                           struct attributes wanted, struct error *err);

/* Make the path itself a symbolic link. A direct transaction does so over an empty folder too, but
 * that takes two steps. */
int transaction_write_link(struct transaction *transaction, const char *path, const char *target,
                           struct error *err);

/*
 * The next four work only in a DIRECT transaction. As in transaction_write(), an error has its
 * `errnum`.
 */

/* Save ahead for a transaction_write_text() with the same arguments, so that a fix which writes
 * several files can secure all its copies before it touches the first. */
int transaction_save_for_text(struct transaction *transaction, const char *path, const char *text,
                              struct attributes wanted, struct error *err);

int transaction_set_attributes(struct transaction *transaction, const char *path,
                               struct attributes wanted, struct error *err);

/* Remove a file, an empty folder, or a symbolic link and not its target. */
int transaction_remove(struct transaction *transaction, const char *path, struct error *err);

/* Have the end write `text` to `path` if the transaction fails. Both are copied. */
void transaction_restore_on_failure(struct transaction *transaction, const char *path,
                                    const char *text);

/*
 * The rest work only in a JOURNALLED transaction. Each path that is written must be in the plan.
 */

int transaction_begin(struct transaction *transaction, struct error *err);

/* As transaction_write(), for content that can be produced only once. */
int transaction_write_from(struct transaction *transaction, const char *path, mode_t mode,
                           content_writer *fill, void *context, struct error *err);

/* As transaction_write(), for content that others may change. It fails unless what it has written
 * has that digest. */
int transaction_write_verified(struct transaction *transaction, const char *path, FILE *content,
                               const char *sha256, struct attributes wanted, struct error *err);

/* Write `object` as a file that anyone may read. */
int transaction_write_json(struct transaction *transaction, const char *path, json_t *object,
                           struct error *err);

/* Write an executable file at a path in the journal's work folder. It is there at once, and lasts
 * until the end. The plan needs only room for it. */
int transaction_write_work_file(struct transaction *transaction, const char *path,
                                content_writer *fill, void *context, struct error *err);

int transaction_swap(struct transaction *transaction, struct error *err);
int transaction_commit(struct transaction *transaction, struct error *err);
#endif
