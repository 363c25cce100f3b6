/* Comparing the paths that a step has saved (saved_file.h) with what is there now, and putting them
 * back. */
#ifndef PROBES_FS_FILE_UNDO_H
#define PROBES_FS_FILE_UNDO_H
#include "probes/fs/saved_file.h"

/* Fail if someone else has changed the path, or if its copy is damaged. With the step's first file
 * entry, also fail if there is no room to put them all back. */
int file_undo_check(const struct root *root, const struct saved_step *step, const json_t *entry,
                    struct error *err);

/* This does nothing to a path that is in its old state, and so can be repeated. */
int file_undo_restore(const struct root *root, const struct saved_step *step, const json_t *entry,
                      struct error *err);

/* Whether all the paths that the present fix has saved are as it found them. */
bool file_undo_is_needless(const struct root *root, const struct saving *saving);

/* The key in a step's status for the id of the fix or undo whose changes are the step's own. */
#define FILE_UNDO_CHANGING "changing"

/* A fix may change a path that an earlier fix of its step has saved: a package brings its own
 * version, or a service rewrites its settings as it starts. That is not someone else's change.
 * Call the first of these before such a fix and the second after it, or the third if the fix was
 * cut short, as by its own reboot. They do nothing if someone had changed a path before the fix. */
void file_undo_expect_changes(const struct root *root, struct saving *saving, const char *fix_id);
void file_undo_accept_changes(const struct root *root, struct saving *saving, const char *fix_id);
void file_undo_accept_after_crash(const struct root *root, const char *state, const char *fix_id);

/* The same after an undo that has failed, so that what it changed does not stop the next try. */
void file_undo_accept_all(const struct root *root, struct saved_step *step);
#endif
