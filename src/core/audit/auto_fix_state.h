/* What an audit keeps for automatic fixes: whether one is due or barred, and how the last ones
 * failed. draft/auto_fix.h starts them. */
#ifndef CORE_AUDIT_AUTO_FIX_STATE_H
#define CORE_AUDIT_AUTO_FIX_STATE_H
#include "core/model/fleet.h"

/* Whether the core fixes this audit without being asked. */
bool audit_is_auto_fixed(const struct audit *audit);

/* Call after status_update(), with the verdict that it gave and whether the status changed. */
void auto_fix_follow_status(struct core *core, struct audit *audit, bool changed,
                            const struct verdict *verdict);

/* Note that a fix has failed, so that the next comes after a backoff; `in_vain` if the fix ended
 * well and did not help. Returns false, and does nothing, unless the audit is fixed automatically
 * and its kind's fix is retried. */
bool auto_fix_note_failure(struct core *core, struct audit *audit, const char *why, bool in_vain);
#endif
