#include "core/audit/explain.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/audit/status.h"

const char *const cause_names[] = {
    "unmanaged",     "unbound",     "not-joined", "offline", "probe-failed",
    "never-audited", "other-input", "restored",   "stale",   "clock",
    "unconfirmed",   "judged",      NULL};

const struct audit *rollup_deciding_audit(const struct subcloud *subcloud,
                                          const struct rollup *rollup)
{
    const struct audit *audit = index_find(&subcloud->target.audits, rollup->name);
    for (size_t i = 0; !audit || audit->status != rollup->status; i++) {
        assert(i < subcloud->hosts.count);
        const struct host *host = index_at(&subcloud->hosts, i);
        audit = index_find(&host->target.audits, rollup->name);
    }
    return audit;
}

static void describe_cause(struct buf *out, const struct audit *audit,
                           const struct explanation *known, struct instant now)
{
    static const char *const fixed[] = {
        [CAUSE_UNMANAGED] = "the subcloud is unmanaged",
        [CAUSE_NOT_JOINED] = "its agent has never joined",
        [CAUSE_NEVER_AUDITED] = "never audited; the first audit is under way",
        [CAUSE_OTHER_INPUT] = "the check now looks at something else; a new audit is under way",
        [CAUSE_RESTORED] = "not audited since the controller started",
        [CAUSE_CLOCK] = "it depends on the date, and the controller is not sure of its own clock",
        [CAUSE_UNCONFIRMED] = "the last facts match; a fresh audit is under way to confirm them",
        [CAUSE_JUDGED] = NULL,
    };
    if (fixed[known->cause])
        buf_add_text(out, fixed[known->cause]);
    else if (known->cause == CAUSE_UNBOUND)
        buf_printf(out, "the check cannot be applied here: %s", binding_error(audit->binding));
    else if (known->cause == CAUSE_OFFLINE)
        buf_add_text(out, audit->subcloud->health.online ? "unreachable: its agent is offline"
                                                         : "unreachable: the subcloud is offline");
    else if (known->cause == CAUSE_PROBE_FAILED)
        buf_printf(out, "%s: %s", audit_trouble(audit)->failure.class,
                   audit_trouble(audit)->failure.text);
    else if (known->cause == CAUSE_STALE)
        buf_printf(out, "the facts are stale: %s old",
                   duration_rough(now.mono_ms - audit_facts_received(audit).mono_ms).text);
    else
        buf_add_text(out, known->last_known.reason);
}

static void clean_in_place(char *text, size_t size)
{
    char *raw = xstrdup(text);
    text_clean(text, size, raw, strlen(raw));
    free(raw);
}

void audit_explain(const struct audit *audit, struct instant now, struct explanation *out)
{
    struct verdict *known = &out->last_known;
    *out = (struct explanation){.last_known.status = STATUS_UNKNOWN};
    out->cause = status_derive(audit, now, known);
    out->status = out->cause == CAUSE_JUDGED ? known->status : STATUS_UNKNOWN;
    if (out->cause < CAUSE_CLOCK && !audit->awaits_clock && facts_bear_on(audit, audit->binding))
        binding_judge(audit->binding, &audit->facts, now.wall_ms, known);
    clean_in_place(known->reason, sizeof(known->reason));
    clean_in_place(known->expected, sizeof(known->expected));
    clean_in_place(known->seen, sizeof(known->seen));
    clean_in_place(known->certificate.name, sizeof(known->certificate.name));

    struct buf reason = {0};
    describe_cause(&reason, audit, out, now);
    if (out->cause < CAUSE_UNCONFIRMED && known->status != STATUS_UNKNOWN)
        buf_printf(&reason, " (last known: %s)", status_names[known->status]);
    if (out->status == STATUS_OUT_OF_SYNC && audit->auto_fix.barred)
        buf_add_text(&reason, " (it may be ahead of the restored backup: correct the check, or "
                              "start a rollout to go back)");
    if (out->status == STATUS_OUT_OF_SYNC && audit_trouble(audit)->failed_fixes)
        buf_printf(&reason, " (Muster keeps trying; last time %s)",
                   audit_trouble(audit)->failed_fixes->last);
    text_clean(out->reason, sizeof(out->reason), reason.data, reason.length);
    buf_fini(&reason);

    out->observed_wall_ms = audit_facts_received(audit).wall_ms;
    int64_t next_ms = audit->due_ms;
    if (audit->standing != STANDING_NOT)
        next_ms = min_ms(next_ms, audit_facts_received(audit).mono_ms + audit->set->interval_ms);
    if (!audit->pending.request && next_ms != NEVER)
        out->next_try_wall_ms = now.wall_ms + max_ms(next_ms - now.mono_ms, 0);
}
