/* The plan of a journalled transaction (transaction.h): every path that it will change, and the
 * room that this needs on each disk. Adding to a plan touches nothing. Paths are absolute, each may
 * be added once, and a symbolic link in the last place is itself what is copied or replaced. */
#ifndef PROBES_FS_FILE_PLAN_H
#define PROBES_FS_FILE_PLAN_H
#include <sys/types.h>

#include "probes/fs/attributes.h"
#include "probes/fs/journal.h"

/* `id` names the change in the journal. The plan borrows `root` and `config`. */
NEVER_NULL struct file_plan *file_plan_new(const struct root *root,
                                           const struct journal_config *config, const char *id);
void file_plan_free(struct file_plan *plan);

/* A file or link that the transaction will write. Missing folders on the way are added too. */
int file_plan_add_file(struct file_plan *plan, const char *path, int64_t bytes, struct error *err);

/* These two need no further call: the transaction's swap carries them out. `to` becomes what `from`
 * is now, even if that is nothing. */
int file_plan_add_removal(struct file_plan *plan, const char *path, struct error *err);
int file_plan_add_copy(struct file_plan *plan, const char *from, const char *to, struct error *err);

/* A folder to be made; one that exists keeps its mode. Where the journal's config allows, it may
 * take the place of something whose removal has been added. */
int file_plan_add_folder(struct file_plan *plan, const char *path, mode_t mode, struct error *err);
bool file_plan_makes_folder(const struct file_plan *plan, const char *path);

/* The mode and owner for a folder that exists, or that the plan makes. It gets them before any file
 * is written, so that no file is ever more open than it will be in the end. */
int file_plan_add_folder_attributes(struct file_plan *plan, const char *path,
                                    struct attributes wanted, struct error *err);

/* A folder to be deleted at the end if it is empty. Add parents before their children. */
void file_plan_add_pruning(struct file_plan *plan, const char *path);

/* Room for a file in the journal's work folder. */
int file_plan_add_work_space(struct file_plan *plan, int64_t bytes, struct error *err);

/* These two are for transaction.c. Preparing checks the free space, writes the journal and makes
 * the folders. */
int file_plan_prepare(struct file_plan *plan, struct error *err);
const struct journal *file_plan_journal(const struct file_plan *plan);
#endif
