#include "core/audit/standing.h"

#include <stdlib.h>
#include <utlist.h>

#include "core/audit/status.h"
#include "core/model/state.h"

/* Of one host. Checks with yet another interval or timeout are asked for each time. */
#define SETS_MAX 64

static bool has_terms(const struct probe_set *set, const struct check_spec *spec)
{
    return set->interval_ms == spec->interval_ms && set->timeout_ms == spec->timeout_ms;
}

void standing_leave(struct core *core, struct audit *audit)
{
    struct probe_set *set = audit->set;
    if (audit->standing == STANDING_IN_SET) {
        audit->facts.received = audit_facts_received(audit);
        audit->status_holds_until_ms =
            min_ms(audit->status_holds_until_ms, status_stale_at_ms(audit));
        core->audits_standing--;
        if (--set->members == 0)
            timers_cancel(&core->timers, &set->lapse);
    }
    audit->standing = STANDING_NOT;
}

/* Notes no longer speak for it. It is asked for at `due_ms`, unless it has answered by then. */
static void set_apart(struct core *core, struct audit *audit, int64_t due_ms)
{
    standing_leave(core, audit);
    audit->standing = STANDING_APART;
    audit->due_ms = min_ms(audit->due_ms, due_ms);
    audit_set_timer(&core->timers, audit);
}

/* No note has come for two intervals. Ask for each probe, whose timeout is the time that its facts
 * have left. */
static void on_lapse(void *context, struct timer *timer)
{
    struct core *core = context;
    const struct probe_set *set = CONTAINER_OF(timer, struct probe_set, lapse);
    INDEX_FOREACH(struct audit, audit, &set->target->audits) {
        if (audit->set == set && audit->standing == STANDING_IN_SET) {
            set_apart(core, audit, core->now.mono_ms);
        }
    }
}

bool standing_withdraw(struct core *core, struct audit *audit)
{
    struct probe_set *set = audit->set;
    if (!set)
        return false;
    standing_leave(core, audit);
    audit->set = NULL;
    if (--set->users == 0) {
        LL_DELETE(set->target->probe_sets, set);
        free(set);
    }
    return true;
}

/* NULL if the target has too many. */
static struct probe_set *set_for(struct target *target, const struct check_spec *spec)
{
    size_t count = 0;
    for (struct probe_set *set = target->probe_sets; set; set = set->next, count++) {
        if (has_terms(set, spec))
            return set;
    }
    if (count == SETS_MAX)
        return NULL;
    struct probe_set *set = NEW(struct probe_set);
    *set = (struct probe_set){.target = target,
                              .interval_ms = spec->interval_ms,
                              .timeout_ms = spec->timeout_ms,
                              .lapse.fire = on_lapse};
    LL_PREPEND(target->probe_sets, set);
    return set;
}

int64_t standing_offer(struct core *core, struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    standing_leave(core, audit);
    if (audit->set && has_terms(audit->set, spec))
        return spec->interval_ms;

    standing_withdraw(core, audit);
    if (!audit->host || !(audit->set = set_for(&audit->host->target, spec)))
        return 0;
    audit->set->users++;
    return spec->interval_ms;
}

bool standing_join(struct core *core, struct audit *audit, bool watched)
{
    struct probe_set *set = audit->set;
    if (!has_terms(set, &audit->check->spec))
        return false;
    if (audit->standing != STANDING_IN_SET) {
        core->audits_standing++;
        if (set->members++ == 0)
            timers_set(&core->timers, &set->lapse, core->now.mono_ms + 2 * set->interval_ms);
    }
    audit->standing = STANDING_IN_SET;
    audit->watched = watched;
    return true;
}

bool standing_is_current(const struct audit *audit)
{
    return audit->standing != STANDING_NOT && has_terms(audit->set, &audit->check->spec);
}

/* The probe is still running, or its result is on its way. It answers when it next ends. */
static void take_exception(struct core *core, struct audit *audit)
{
    const struct probe_set *set = audit->set;
    set_apart(core, audit,
              core->now.mono_ms + set->interval_ms + set->timeout_ms + ANSWER_MARGIN_MS);
}

/* A note that comes after the lapse was due is too late: some facts may be stale by now. */
static void refresh(struct core *core, struct probe_set *set, int64_t age_ms)
{
    if (set->members == 0 || core->now.mono_ms >= set->lapse.at_ms)
        return;
    struct instant began = {core->now.mono_ms - age_ms, core->now.wall_ms - age_ms};
    if (began.mono_ms > set->noted.mono_ms)
        set->noted = began;
    timers_set(&core->timers, &set->lapse,
               max_ms(set->lapse.at_ms, began.mono_ms + 2 * set->interval_ms));
}

void standing_take_note(struct core *core, struct target *target, const struct probe_note *note)
{
    for (size_t i = 0; i < json_array_size(note->except); i++) {
        const char *check = json_string_value(json_array_get(note->except, i));
        struct audit *audit = check ? index_find(&target->audits, check) : NULL;
        if (audit && audit->standing == STANDING_IN_SET &&
            audit->set->interval_ms == note->interval_ms)
            take_exception(core, audit);
    }
    for (struct probe_set *set = target->probe_sets; set; set = set->next) {
        if (set->interval_ms == note->interval_ms)
            refresh(core, set, note->age_ms);
    }
}
