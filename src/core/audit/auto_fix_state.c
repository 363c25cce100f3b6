#include "core/audit/auto_fix_state.h"

#include <stdlib.h>

#include "core/audit/audit_record.h"
#include "core/audit/trouble.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/spec/starlingx.h"

#define RETRY_FIRST_MS SECOND_MS /* It doubles up to half of `retry_max`. */

/* The wait after a fix that ended well and did not help. Each try would restart the subcloud's API
 * again, for nothing. */
#define RETRY_IN_VAIN_MS HOUR_MS

#define FAILURES_BEFORE_ALARM 3 /* From then on the drift is no longer routine. */

bool audit_is_auto_fixed(const struct audit *audit)
{
    const struct check_kind *kind = binding_kind(audit->binding);
    return kind->automatic & (audit->host ? CHECK_ON_AGENT : CHECK_THROUGH_API) &&
           !starlingx_lacks_issuer(kind, &audit->subcloud->spec);
}

static bool keeps_failing(const struct audit *audit)
{
    return audit_trouble(audit)->failed_fixes &&
           audit_trouble(audit)->failed_fixes->count >= FAILURES_BEFORE_ALARM;
}

/* At most half of retry_max passes before the next try, which leaves the rest for the fix. */
bool auto_fix_note_failure(struct core *core, struct audit *audit, const char *why, bool in_vain)
{
    if (!audit_is_auto_fixed(audit) || !binding_kind(audit->binding)->fix_is_retried)
        return false;
    struct audit_trouble *trouble = trouble_of(audit);
    if (!trouble->failed_fixes)
        trouble->failed_fixes = NEW(struct failed_fixes);
    struct failed_fixes *failed = trouble->failed_fixes;
    int64_t cap_ms = audit->check->spec.retry_max_ms / 2;
    int64_t wait_ms = backoff_ms(min_ms(RETRY_FIRST_MS, cap_ms), cap_ms, ++failed->count);
    failed->retry_ms = core->now.mono_ms + (in_vain ? RETRY_IN_VAIN_MS : wait_ms);
    if (in_vain)
        failed->count += FAILURES_BEFORE_ALARM;
    xstrset(&failed->last, why);
    return true;
}

/* An audit in the middle of a routine fix sees it half done, which is routine too. */
static bool is_routine(const struct audit *audit, const struct verdict *verdict)
{
    if (verdict->status != STATUS_OUT_OF_SYNC || verdict->certificate.expiry != EXPIRY_NONE ||
        keeps_failing(audit))
        return false;
    return verdict->routine ||
           (audit->auto_fix.routine && audit->host && target_is_worked_on(&audit->host->target));
}

/* A target that matches the restored check is not ahead of the backup (plan/restore.h). */
static void lift_bar(struct core *core, struct audit *audit, const struct verdict *verdict)
{
    if (verdict->status != STATUS_IN_SYNC && !verdict->only_aged)
        return;
    audit->auto_fix.barred = false;
    backlog_forget(&core->backlog, audit_key(audit, RESTORE_BAR_NAME));
}

/* This match may prove the spec, which must be on record before the next drift is seen. */
static void mark_for_enforcement(struct core *core, const struct audit *audit)
{
    const struct rollout *standing = check_standing_rollout(core, audit->check);
    mark_enforcement_dirty(core, audit_target(audit), audit->name);
    if (standing && !standing->stored.proven && audit->status == STATUS_IN_SYNC)
        hasten_enforcement(core);
}

void auto_fix_follow_status(struct core *core, struct audit *audit, bool changed,
                            const struct verdict *verdict)
{
    audit->auto_fix.beyond_fix = audit->status == STATUS_OUT_OF_SYNC && verdict->beyond_fix;
    if (audit->status == STATUS_UNKNOWN)
        return;
    if (audit->check->spec.enforce && (audit->status == STATUS_OUT_OF_SYNC || changed))
        mark_for_enforcement(core, audit);
    audit->auto_fix.has_matched |= audit->status == STATUS_IN_SYNC;
    audit->auto_fix.routine = is_routine(audit, verdict);
    if (audit->auto_fix.barred)
        lift_bar(core, audit, verdict);
    if (audit->status == STATUS_IN_SYNC)
        trouble_clear_failed_fixes(audit);
    else if (audit_is_auto_fixed(audit))
        mark_auto_fix_dirty(core, AUTO_FIX_GATHER_MS);
}
