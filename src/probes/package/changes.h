/* The entry that one run of a package manager leaves in a saved step (saved/step.h):
 *   manager   "dpkg" or "rpm"
 *   folder    the subfolder of the step that holds its copies
 *   packages  {KEY: change}, for each package that the run changes
 *   files     how many of the entries just before this one are their configuration files
 * A change has
 *   before, after  versions, or null where the package is not installed
 *   copy, sha256   with `before`: the file in `folder` from which that can be installed again
 * and whatever else deb_save.c or rpm_save.c puts there. */
#ifndef PROBES_PACKAGE_CHANGES_H
#define PROBES_PACKAGE_CHANGES_H
#include "probes/frame/probe.h"

/* Fills in the entry's `packages`, and adds the paths of configuration files to `paths` as keys. */
typedef int changes_securer(struct fix_context *context, json_t *entry, json_t *paths,
                            void *argument, struct error *err);

/* Make an entry, have `secure` fill it in, and add it to the step. This does nothing if the fix
 * saves nothing, and fails only if the fix must not go on. */
int changes_save(struct fix_context *context, const char *manager, changes_securer *secure,
                 void *argument, struct error *err);

/* As saving_fall_short(), for a fix that keeps track of `untouched` by itself. */
int changes_fall_short(struct fix_context *context, struct error *err);

/* Add a configuration file to `paths`. If it is a link, add what it leads to as well. */
void changes_add_path(const struct root *root, const char *path, json_t *paths);

/* Make an empty folder for the work of securing one package. The caller frees the path. */
char *changes_work_folder(const struct fix_context *context, json_t *entry, struct error *err);

/* The path of the one file that a tool has put in such a folder, for the caller to free. */
char *changes_find_download(const char *work, struct error *err);

/* Move a file from the work folder to its place, durably, and name it in `change`. */
int changes_keep_copy(struct fix_context *context, json_t *entry, json_t *change, const char *path,
                      struct error *err);

/* The rest are for an undo. */

/* The caller frees the path. */
char *changes_copy_path(const struct fix_context *context, json_t *entry, json_t *change);

/* {KEY: change} over all entries of the step. Of several changes to one package, it has the first.
 */
json_t *changes_of_step(const struct fix_context *context);

/* Whether a fix of the step has installed packages that were not there, and replaced none. */
bool changes_include_first_install(const struct fix_context *context);

/* Whether earlier fixes of the step have changed files, and nothing else. */
bool changes_follow_only_files(const struct fix_context *context, json_t *entry);

/* Fail if a copy is missing, or if someone has changed one of the packages. `versions` is
 * {KEY: version} for what is installed now. */
int changes_check(const struct fix_context *context, json_t *entry, json_t *versions,
                  struct error *err);

/* Call this before running the package manager, which will change configuration files. */
void changes_begin_undo(struct fix_context *context, json_t *entry);

/* The configuration files go back after the packages. The old versions' scripts restart services,
 * and so need them back earlier too, which this does. */
int changes_restore_files(const struct fix_context *context, json_t *entry, struct error *err);
#endif
