/* Saving a path before a direct transaction changes it. Fixes do not call the first three of these,
 * but go through transaction.h. Each change is an entry of the kind `file` (saved/step.h):
 *   path     with no symbolic link on the way, so it names what was really changed
 *   old      its state before, as in file_state.h
 *   new      a list of the states in which the step may have left it. What they lack is unknown
 *   only_attributes  true if the content is left alone, and so is neither saved nor compared
 *   copy     the name of the old content's copy
 *   folders  those that the change has to make, innermost first. The path may be one itself
 *   torn     true while the file is overwritten in place, so that it may hold anything
 * file_undo.h checks and restores them. */
#ifndef PROBES_FS_SAVED_FILE_H
#define PROBES_FS_SAVED_FILE_H
#include "probes/fs/file_state.h"
#include "probes/saved/saving.h"

#define SAVED_FILE_KIND "file"

struct file_change {
    const char *path;
    enum { FILE_WRITE, FILE_SET_ATTRIBUTES, FILE_REMOVE, FILE_LINK } type;
    FILE *content; /* For FILE_WRITE. It is left at its start. */
    struct attributes wanted;
    const char *target; /* For FILE_LINK. */
};

/* Save what the change will replace, if saving is wanted and this fix has not done so yet. Returns
 * -1 if the fix must not go on. */
int saved_file_add(struct saving *saving, const struct root *root, const struct file_change *change,
                   struct error *err);

/* Call these around overwriting a saved path in place. */
int saved_file_begin_overwrite(struct saving *saving, const struct root *root, const char *path,
                               struct error *err);
void saved_file_end_overwrite(struct saving *saving, const struct root *root, const char *path);

/* For saved_paths.c. Copy what is at a path, and return the entry that must be added next. */
json_t *saved_file_capture(struct saving *saving, const struct root *root, const char *path,
                           struct error *err);

/* The present state of an entry's path. */
json_t *saved_file_look(const struct root *root, const json_t *entry, struct error *err);

/* Add the present state to the entry's `new`, in memory. */
void saved_file_accept_present(const struct root *root, json_t *entry);
#endif
