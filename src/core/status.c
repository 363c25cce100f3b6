/* Rule 0: status is derived. derive() computes it from the facts and the present spec, and
 * status_update() alone writes it down and rolls it up. */
#include "core/status.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/core.h"
#include "core/restore.h"

const char *const cause_names[] = {
    "unmanaged",     "unbound",     "not-joined", "offline", "probe-failed",
    "never-audited", "other-input", "restored",   "stale",   "clock",
    "unconfirmed",   "judged",      NULL};

bool audit_is_possible(const struct audit *audit)
{
    return audit->subcloud->spec.management != MANAGEMENT_UNMANAGED && !audit->binding->error &&
           (audit->host ? audit->host->health.reachable : audit->subcloud->health.online);
}

static int64_t stale_at_ms(const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    return audit->facts.received_ms + 2 * spec->interval_ms + spec->timeout_ms;
}

static bool facts_bear_on(const struct audit *audit, const struct binding *binding)
{
    return audit->facts.value && audit->facts.input_hash == binding->input_hash;
}

/* The first reason not to go by the facts, or CAUSE_JUDGED if there is none. */
static enum cause obstacle(const struct audit *audit, int64_t now_ms)
{
    if (audit->subcloud->spec.management == MANAGEMENT_UNMANAGED)
        return CAUSE_UNMANAGED;
    if (audit->binding->error)
        return CAUSE_UNBOUND;
    if (audit->host && !audit->host->spec.key)
        return CAUSE_NOT_JOINED;
    if (!audit_is_possible(audit))
        return CAUSE_OFFLINE;
    if (audit->failure.count > 0)
        return CAUSE_PROBE_FAILED;
    if (!audit->facts.value)
        return CAUSE_NEVER_AUDITED;
    if (!facts_bear_on(audit, audit->binding))
        return CAUSE_OTHER_INPUT;
    if (!audit->facts.request)
        return CAUSE_RESTORED;
    if (now_ms >= stale_at_ms(audit))
        return CAUSE_STALE;
    return CAUSE_JUDGED;
}

/* `verdict` is filled in if the cause is CAUSE_JUDGED or CAUSE_UNCONFIRMED. */
static enum cause derive(const struct audit *audit, struct instant now, struct verdict *verdict)
{
    enum cause cause = obstacle(audit, now.mono_ms);
    if (cause != CAUSE_JUDGED)
        return cause;
    if (audit->undated)
        return CAUSE_CLOCK;
    binding_judge(audit->binding, &audit->facts, now.wall_ms, verdict);

    /* Old facts may condemn but never acquit: the host may have changed since they were asked for,
     * and that is how an audit that was already under way once restored a false in-sync. */
    if (verdict->status == STATUS_IN_SYNC && audit->facts.request <= audit->doubted_through)
        return CAUSE_UNCONFIRMED;
    return CAUSE_JUDGED;
}

enum status status_foresee(const struct audit *audit, const struct binding *binding,
                           struct instant now)
{
    if (obstacle(audit, now.mono_ms) != CAUSE_JUDGED || !facts_bear_on(audit, binding))
        return STATUS_UNKNOWN;
    struct verdict verdict;
    binding_judge(binding, &audit->facts, now.wall_ms, &verdict);
    return verdict.status;
}

void status_recall_date(struct audit *audit)
{
    struct verdict verdict = {0};
    if (audit->binding->spec && facts_bear_on(audit, audit->binding))
        binding_judge(audit->binding, &audit->facts, audit->facts.received_wall_ms, &verdict);
    audit->expires_wall_ms = verdict.expires_wall_ms;
}

/* Any out-of-sync wins, then any unknown. Nothing at all is unknown. */
static enum status worst(const size_t counts[STATUS_COUNT])
{
    if (counts[STATUS_OUT_OF_SYNC] > 0)
        return STATUS_OUT_OF_SYNC;
    return counts[STATUS_UNKNOWN] > 0 || counts[STATUS_IN_SYNC] == 0 ? STATUS_UNKNOWN
                                                                     : STATUS_IN_SYNC;
}

static void tally(size_t *counter, int step)
{
    assert(step > 0 || *counter > 0);
    *counter = step > 0 ? *counter + 1 : *counter - 1;
}

static void count_rollup(struct subcloud *subcloud, const struct rollup *rollup, int step)
{
    tally(&subcloud->rollup_counts[rollup->status], step);
    tally(&rollup->check->subclouds[rollup->status], step);
}

static bool is_empty(const struct rollup *rollup)
{
    return !rollup->audits[STATUS_IN_SYNC] && !rollup->audits[STATUS_UNKNOWN] &&
           !rollup->audits[STATUS_OUT_OF_SYNC];
}

/* Add the audit's status to every total above it, or with a step of -1 take it out. */
static void count_audit(struct core *core, const struct audit *audit, int step)
{
    struct subcloud *subcloud = audit->subcloud;
    struct rollup *rollup = index_find(&subcloud->rollups, audit->name);
    if (!is_empty(rollup))
        count_rollup(subcloud, rollup, -1);
    tally(&rollup->audits[audit->status], step);
    rollup->status = worst(rollup->audits);
    if (!is_empty(rollup))
        count_rollup(subcloud, rollup, +1);

    tally(&core->fleet.totals.sync[subcloud->sync], -1);
    subcloud->sync = worst(subcloud->rollup_counts);
    tally(&core->fleet.totals.sync[subcloud->sync], +1);
}

void status_enter(struct core *core, struct audit *audit)
{
    if (!index_find(&audit->subcloud->rollups, audit->name)) {
        struct rollup *rollup = NEW(struct rollup);
        *rollup = (struct rollup){.name = audit->name, .check = audit->check};
        index_add(&audit->subcloud->rollups, rollup);
    }
    audit->status = STATUS_UNKNOWN;
    count_audit(core, audit, +1);
}

void status_leave(struct core *core, struct audit *audit)
{
    count_audit(core, audit, -1);
    struct rollup *rollup = index_find(&audit->subcloud->rollups, audit->name);
    if (is_empty(rollup)) {
        index_remove(&audit->subcloud->rollups, rollup);
        free(rollup);
    }
}

/* When time alone changes the verdict. */
static int64_t holds_until_ms(const struct verdict *verdict, struct instant now)
{
    int64_t valid_for_ms = min_ms(verdict->valid_until_wall_ms - now.wall_ms, DURATION_MAX_MS);
    return now.mono_ms + max_ms(valid_for_ms, 1);
}

/* An audit in the middle of a routine fix sees it half done, which is routine too. */
static bool is_routine(const struct core *core, const struct audit *audit,
                       const struct verdict *verdict)
{
    if (verdict->status != STATUS_OUT_OF_SYNC || verdict->expiry != EXPIRY_NONE ||
        renewal_keeps_failing(audit))
        return false;
    return verdict->routine || (audit->routine && audit->host &&
                                rollouts_holder(core, audit->subcloud->name, audit->host->name));
}

/* The verdict by the rival time, if our clock is not trusted and the facts hold a date. */
static bool judge_by_rival(const struct core *core, const struct audit *audit,
                           struct verdict *theirs)
{
    if (wall_clock_is_trusted(core) || !audit->binding->spec ||
        !facts_bear_on(audit, audit->binding))
        return false;
    binding_judge(audit->binding, &audit->facts, core->now.wall_ms + wall_clock_rival_skew_ms(core),
                  theirs);
    return theirs->expires_wall_ms != 0;
}

static bool differs_by_our_clock(const struct core *core, const struct audit *audit,
                                 const struct verdict *theirs)
{
    struct verdict ours;
    binding_judge(audit->binding, &audit->facts, core->now.wall_ms, &ours);
    return ours.expiry != theirs->expiry || !text_equal(ours.reason, theirs->reason);
}

/* Returns when time alone changes the status. `worst_expiry` is the most that it may alarm for. */
static int64_t write_status(struct core *core, struct audit *audit, enum expiry worst_expiry)
{
    struct verdict verdict;
    enum cause cause = derive(audit, core->now, &verdict);
    enum status status = cause == CAUSE_JUDGED ? verdict.status : STATUS_UNKNOWN;
    if (cause == CAUSE_JUDGED || cause == CAUSE_UNCONFIRMED)
        audit->expires_wall_ms = verdict.expires_wall_ms;
    else if (!facts_bear_on(audit, audit->binding))
        audit->expires_wall_ms = 0;
    if (status != STATUS_UNKNOWN) {
        audit->expiry = verdict.expiry;
        audit->routine = is_routine(core, audit, &verdict);
    }
    if (status != STATUS_UNKNOWN && audit->held)
        restore_note_verdict(core, audit, &verdict);
    audit->urgent = status == STATUS_OUT_OF_SYNC && verdict.urgent;
    audit->beyond_fix = status == STATUS_OUT_OF_SYNC && verdict.beyond_fix;
    if (status != audit->status) {
        count_audit(core, audit, -1);
        audit->status = status;
        count_audit(core, audit, +1);
    }
    if (cause == CAUSE_OFFLINE && audit->binding->kind->expires_offline &&
        facts_bear_on(audit, audit->binding)) {
        binding_judge(audit->binding, &audit->facts, core->now.wall_ms, &verdict);
        audit->expiry = verdict.expiry < worst_expiry ? verdict.expiry : worst_expiry;
        return holds_until_ms(&verdict, core->now);
    }
    if (cause != CAUSE_JUDGED && cause != CAUSE_UNCONFIRMED)
        return NEVER;
    return min_ms(stale_at_ms(audit), holds_until_ms(&verdict, core->now));
}

int64_t status_update(struct core *core, struct audit *audit)
{
    struct verdict theirs;
    bool has_rival = judge_by_rival(core, audit, &theirs);
    audit->undated = has_rival && differs_by_our_clock(core, audit, &theirs);
    if (!has_rival)
        return write_status(core, audit, EXPIRY_PAST);
    struct instant their_now = {core->now.mono_ms,
                                core->now.wall_ms + wall_clock_rival_skew_ms(core)};
    return min_ms(write_status(core, audit, theirs.expiry), holds_until_ms(&theirs, their_now));
}

const struct audit *rollup_witness(const struct subcloud *subcloud, const struct rollup *rollup)
{
    const struct audit *audit = index_find(&subcloud->audits, rollup->name);
    for (size_t i = 0; !audit || audit->status != rollup->status; i++) {
        assert(i < subcloud->hosts.count);
        const struct host *host = index_at(&subcloud->hosts, i);
        audit = index_find(&host->audits, rollup->name);
    }
    return audit;
}

static void describe(struct buf *out, const struct audit *audit, const struct explanation *known,
                     struct instant now)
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
        buf_printf(out, "the check cannot be applied here: %s", audit->binding->error);
    else if (known->cause == CAUSE_OFFLINE)
        buf_add_text(out, audit->subcloud->health.online ? "unreachable: its agent is offline"
                                                         : "unreachable: the subcloud is offline");
    else if (known->cause == CAUSE_PROBE_FAILED)
        buf_printf(out, "%s: %s", audit->failure.class, audit->failure.text);
    else if (known->cause == CAUSE_STALE)
        buf_printf(out, "the facts are stale: %s old",
                   duration_rough(now.mono_ms - audit->facts.received_ms).text);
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
    out->cause = derive(audit, now, known);
    out->status = out->cause == CAUSE_JUDGED ? known->status : STATUS_UNKNOWN;
    if (out->cause < CAUSE_CLOCK && !audit->undated && facts_bear_on(audit, audit->binding))
        binding_judge(audit->binding, &audit->facts, now.wall_ms, known);
    clean_in_place(known->reason, sizeof(known->reason));
    clean_in_place(known->expected, sizeof(known->expected));
    clean_in_place(known->seen, sizeof(known->seen));
    clean_in_place(known->certificate, sizeof(known->certificate));

    struct buf reason = {0};
    describe(&reason, audit, out, now);
    if (out->cause < CAUSE_UNCONFIRMED && known->status != STATUS_UNKNOWN)
        buf_printf(&reason, " (last known: %s)", status_names[known->status]);
    if (out->status == STATUS_OUT_OF_SYNC && audit->held)
        buf_add_text(&reason, " (it may be ahead of the restored backup: correct the check, or "
                              "start a rollout to go back)");
    if (out->status == STATUS_OUT_OF_SYNC && audit->failed_fixes)
        buf_printf(&reason, " (Muster keeps trying; last time %s)", audit->failed_fixes->last);
    text_clean(out->reason, sizeof(out->reason), reason.data, reason.length);
    buf_fini(&reason);

    out->observed_wall_ms = audit->facts.received_wall_ms;
    if (!audit->pending.request && audit->due_ms != NEVER)
        out->next_try_wall_ms = now.wall_ms + max_ms(audit->due_ms - now.mono_ms, 0);
}
