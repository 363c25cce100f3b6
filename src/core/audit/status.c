#include "core/audit/status.h"

#include <assert.h>
#include <stdlib.h>

/* Facts may miss one audit before they are too old to count. */
int64_t status_stale_at_ms(const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    return audit_facts_received(audit).mono_ms + 2 * spec->interval_ms + spec->timeout_ms;
}

bool facts_bear_on(const struct audit *audit, const struct binding *binding)
{
    return audit->facts.seen && audit->facts.input_hash == binding->input_hash &&
           (binding_key(binding) || !facts_are_concealed(&audit->facts));
}

/* The first reason not to go by the facts, or CAUSE_JUDGED if there is none. */
static enum cause cause_to_ignore_facts(const struct audit *audit, int64_t now_ms)
{
    if (audit->subcloud->spec.management == MANAGEMENT_UNMANAGED)
        return CAUSE_UNMANAGED;
    if (binding_error(audit->binding))
        return CAUSE_UNBOUND;
    if (audit->host && !audit->host->spec.key)
        return CAUSE_NOT_JOINED;
    if (!audit_is_possible(audit))
        return CAUSE_OFFLINE;
    if (audit_trouble(audit)->failure.count > 0)
        return CAUSE_PROBE_FAILED;
    if (!audit->facts.seen)
        return CAUSE_NEVER_AUDITED;
    if (!facts_bear_on(audit, audit->binding))
        return CAUSE_OTHER_INPUT;
    if (!audit->facts.request)
        return CAUSE_RESTORED;
    if (now_ms >= status_stale_at_ms(audit))
        return CAUSE_STALE;
    return CAUSE_JUDGED;
}

enum cause status_derive(const struct audit *audit, struct instant now, struct verdict *verdict)
{
    enum cause cause = cause_to_ignore_facts(audit, now.mono_ms);
    if (cause != CAUSE_JUDGED)
        return cause;
    if (audit->awaits_clock)
        return CAUSE_CLOCK;
    binding_judge(audit->binding, &audit->facts, now.wall_ms, verdict);

    /* Old facts may show out-of-sync but never in-sync: the target may have changed since they were
     * asked for. Else an audit that was already under way would bring back a false in-sync. */
    if (verdict->status == STATUS_IN_SYNC && audit->facts.request <= audit->fresh_after)
        return CAUSE_UNCONFIRMED;
    return CAUSE_JUDGED;
}

enum status status_foresee(const struct audit *audit, const struct binding *binding,
                           struct instant now)
{
    if (cause_to_ignore_facts(audit, now.mono_ms) != CAUSE_JUDGED || !facts_bear_on(audit, binding))
        return STATUS_UNKNOWN;
    struct verdict verdict;
    binding_judge(binding, &audit->facts, now.wall_ms, &verdict);
    return verdict.status;
}

int64_t verdict_holds_until_ms(const struct verdict *verdict, struct instant now)
{
    if (verdict->valid_until_wall_ms == NEVER)
        return NEVER;
    int64_t valid_for_ms = min_ms(verdict->valid_until_wall_ms - now.wall_ms, DURATION_MAX_MS);
    return now.mono_ms + max_ms(valid_for_ms, 1);
}

/* Any out-of-sync wins, then any unknown. Nothing at all is unknown. */
static enum status worst_status(const uint32_t counts[STATUS_COUNT])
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

static void tally_small(uint32_t *counter, int step)
{
    assert(step > 0 || *counter > 0);
    *counter = step > 0 ? *counter + 1 : *counter - 1;
}

static void count_rollup(struct subcloud *subcloud, const struct rollup *rollup, int step)
{
    tally_small(&subcloud->rollup_counts[rollup->status], step);
    tally(&rollup->check->subclouds[rollup->status], step);
}

static bool is_empty(const struct rollup *rollup)
{
    return !rollup->audits[STATUS_IN_SYNC] && !rollup->audits[STATUS_UNKNOWN] &&
           !rollup->audits[STATUS_OUT_OF_SYNC];
}

/* Add the audit's status to every total above it, or with a step of -1 take it out. */
static void count_audit(struct totals *totals, const struct audit *audit, int step)
{
    struct subcloud *subcloud = audit->subcloud;
    struct rollup *rollup = index_find(&subcloud->rollups, audit->name);
    if (!is_empty(rollup))
        count_rollup(subcloud, rollup, -1);
    tally_small(&rollup->audits[audit->status], step);
    rollup->status = worst_status(rollup->audits);
    if (!is_empty(rollup))
        count_rollup(subcloud, rollup, +1);

    tally(&totals->sync[subcloud->sync], -1);
    subcloud->sync = worst_status(subcloud->rollup_counts);
    tally(&totals->sync[subcloud->sync], +1);
}

void status_enter(struct totals *totals, struct audit *audit)
{
    if (!index_find(&audit->subcloud->rollups, audit->name)) {
        struct rollup *rollup = NEW(struct rollup);
        *rollup = (struct rollup){.name = audit->name, .check = audit->check};
        index_add(&audit->subcloud->rollups, rollup);
    }
    audit->status = STATUS_UNKNOWN;
    count_audit(totals, audit, +1);
}

void status_leave(struct totals *totals, struct audit *audit)
{
    count_audit(totals, audit, -1);
    struct rollup *rollup = index_find(&audit->subcloud->rollups, audit->name);
    if (is_empty(rollup)) {
        index_remove(&audit->subcloud->rollups, rollup);
        free(rollup);
    }
}

/* A member of a set cannot go stale before the set lapses, so it needs no timer for that. One with
 * a date is still judged at each interval, which follows the wall clock if that drifts. */
static int64_t holds_until_ms(const struct audit *audit, const struct verdict *verdict,
                              struct instant now)
{
    int64_t until_ms = verdict_holds_until_ms(verdict, now);
    if (audit->standing != STANDING_IN_SET)
        return min_ms(until_ms, status_stale_at_ms(audit));
    bool has_date = until_ms != NEVER || verdict->certificate.expires_wall_ms;
    return has_date ? min_ms(until_ms, now.mono_ms + audit->set->interval_ms) : NEVER;
}

enum cause status_update(struct totals *totals, struct audit *audit, struct instant now,
                         struct verdict *verdict)
{
    enum cause cause = status_derive(audit, now, verdict);
    enum status status = cause == CAUSE_JUDGED ? verdict->status : STATUS_UNKNOWN;
    if (status != audit->status) {
        count_audit(totals, audit, -1);
        audit->status = status;
        count_audit(totals, audit, +1);
    }
    audit->status_holds_until_ms = cause == CAUSE_JUDGED || cause == CAUSE_UNCONFIRMED
                                       ? holds_until_ms(audit, verdict, now)
                                       : NEVER;
    return cause;
}
