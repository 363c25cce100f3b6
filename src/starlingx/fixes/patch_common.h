/* What the files of the fix for patches share. The fix brings the subcloud's own repository into
 * line, has VIM install from it, and then deletes and commits.
 *
 * Writes go one patch at a time, each after a fresh look: given several, sw-patch silently drops
 * some, and it can skip one and still report success. */
#ifndef STARLINGX_FIXES_PATCH_COMMON_H
#define STARLINGX_FIXES_PATCH_COMMON_H
#include "starlingx/services/repository.h"
#include "starlingx/strategy/fix.h"

bool patch_fix_is_prestage(const struct stx_op *op);

/* Go on with `prepare` or `follow_up`, which the caller has set. */
void patch_fix_begin(struct stx_op *op, const char *strategy);

/* The lists "install", "remove", "delete" and "commit" for a subcloud with these facts, each in the
 * order to follow. The first two hold entries and the others ids. It lasts until the next call. */
json_t *patch_fix_plan(struct stx_op *op, json_t *facts);

bool patch_plan_changes_hosts(json_t *plan);

/* The first entry whose row has this state; NULL stands for no row. */
json_t *patch_first_in_state(json_t *entries, json_t *rows, const char *key, const char *state);

enum patch_fix_stage { STAGE_PREPARE, STAGE_FOLLOW_UP };

/* Send `request`, which is to do `verb` to the patch, and then begin that stage again. The fix
 * fails if that was the last write too. */
void patch_fix_write(struct stx_op *op, enum patch_fix_stage stage, const char *verb,
                     const char *id, struct stx_request request);

/* Whether `verb` was the last thing that the subcloud agreed to do, and to this patch. */
bool patch_fix_last_wrote(const struct stx_op *op, const char *verb, const char *id);

/* For the reply to fm_list_alarms(): the alarm at which VIM would stop, given the ids of those that
 * it passes over for this type of strategy. Borrowed, or NULL. */
json_t *patch_fix_find_alarm(const struct stx_op *op, const char *const *passed_over);
void patch_fix_fail_for_alarm(struct stx_op *op, json_t *alarm);
#endif
