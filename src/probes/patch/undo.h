/* Saving what the change of one patch replaces, and undoing it. The change leaves these entries in
 * the step, which go back in the opposite order:
 *   one of the kind `patch`  {id, check, script}: it runs the script that reverses the change
 *   one for each path        the host's files and the patch's records alike (fs/saved_paths.h)
 *   those of its packages    see package/changes.h */
#ifndef PROBES_PATCH_UNDO_H
#define PROBES_PATCH_UNDO_H
#include "probes/frame/probe.h"
#include "probes/fs/journal.h"

/* These two do nothing if the fix saves nothing, and fail only if it must not go on. */

/* Call this before the swap. `script` is POST_INSTALL or POST_REMOVE, or NULL if none is due. */
int patch_save(struct fix_context *context, const struct journal *journal, const char *script,
               struct error *err);

/* Copy that script from the records, if the patch has it, while it is there. */
int patch_save_script(struct fix_context *context, const char *id, const char *script,
                      struct error *err);

/* The change has failed and its files are back, so its script is not due after all. */
void patch_drop_script(struct fix_context *context, const char *id);

undo_action patch_undo_script;

/* Finish or reverse the change of a patch that was cut short, if there is one. */
int patch_recover(const struct probe_context *context, struct error *err);
#endif
