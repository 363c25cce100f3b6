#include "core/draft/enforce_steps.h"

#include <stdlib.h>

#include "core/draft/turns.h"
#include "core/model/state.h"
#include "core/rollout/pin.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/step_detail.h"
#include "core/rollout/target.h"

/* One target of a standing rollout, while its step is planned. */
struct visit {
    const struct core *core;
    const struct rollout *rollout;
    const struct target *target;
    const struct step *step; /* Or NULL. */
    struct phrase pin;
    struct change *change;
    struct step_changes *changes;
};

/* The worst status of the rollout's checks. What Muster may not or cannot fix is unknown here. */
static enum status status_of(const struct rollout *rollout, const struct target *target)
{
    enum status worst = STATUS_IN_SYNC;
    if (target->subcloud->spec.management != MANAGEMENT_MANAGED || target_is_read_only(target))
        return STATUS_UNKNOWN;
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        enum status status = !audit                       ? STATUS_IN_SYNC
                             : audit->auto_fix.beyond_fix ? STATUS_UNKNOWN
                                                          : audit->status;
        worst = status > worst ? status : worst;
    }
    return worst;
}

/* A target that has yet to answer may need the fix, and so has its turn in the waves. */
bool enforce_starts_with(const struct core *core, const struct target *target, void *rollout)
{
    (void)core;
    return status_of(rollout, target) != STATUS_IN_SYNC;
}

static void put(const struct visit *visit, json_t *record)
{
    json_put_text(record, "pin", visit->pin.text);
    batch_put(&visit->change->batch, record, STEP_KEY, visit->rollout->name,
              visit->target->subcloud->name, target_key(visit->target));
}

static json_t *fresh_record(const struct visit *visit, enum step_state state)
{
    struct step_record first = {0};
    if (!visit->step)
        first.rank = turn_of_latecomer(visit->rollout, visit->target);
    return step_record_new(visit->step ? &visit->step->stored : &first, state, NULL);
}

static bool has_matched_before(const struct rollout *rollout, const struct target *target)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        if (audit && !audit->auto_fix.has_matched)
            return false;
    }
    return true;
}

/* A target whose last step was not kept has matched only while it was on trial. */
static bool has_merely_drifted(const struct visit *visit)
{
    const struct step *last = visit->step;
    if (last && last->trial.id)
        return last->state == STEP_COMPLETE;
    return has_matched_before(visit->rollout, visit->target);
}

static void note_new_spec(const struct visit *visit, json_t *record)
{
    json_put_flag(record, "heals", false);
    json_put_int(record, "respecified", (int64_t)visit->rollout->stored.generation + 1);
    visit->changes->new_spec = true;
}

static void open_step(const struct visit *visit, bool new_spec)
{
    json_t *record = fresh_record(visit, STEP_PENDING);
    json_put_flag(record, "heals", visit->rollout->stored.proven);
    const struct step *last = visit->step;
    if (last)
        step_record_put_owed_hook(record, last);
    bool drifted = !new_spec && has_merely_drifted(visit);
    json_put_flag(record, "drifted", drifted);
    if (!drifted)
        json_object_del(record, "kept_trial");
    else if (last && last->state == STEP_COMPLETE)
        json_object_set(record, "kept_trial", json_object_get(last->stored.json, "trial"));
    if (new_spec) {
        note_new_spec(visit, record);
        json_object_del(record, "fixed_at");
    }
    visit->changes->opened = true;
    put(visit, record);
}

/* A step that only remembers what its target was last meant to have. */
static void put_in_sync(const struct visit *visit)
{
    json_t *record = fresh_record(visit, STEP_SKIPPED);
    json_put_text(record, "detail", DETAIL_IN_SYNC);
    json_put_int(record, "finished_wall_ms", visit->change->now.wall_ms);
    put(visit, record);
}

static void set_recurring(const struct visit *visit, bool recurring)
{
    json_t *record = json_copy(visit->step->stored.json);
    json_put_flag(record, "recurring", recurring);
    put(visit, record);
}

static void delete_step(const struct step *step, struct change *change)
{
    batch_delete(&change->batch, STEP_KEY, step->lane->rollout->name, step->lane->name, step->name);
}

static bool keeps_drifting(const struct visit *visit)
{
    const json_t *times = visit->step->stored.fixed_at;
    int64_t first_wall_ms = json_integer_value(json_array_get(times, 0));
    return json_array_size(times) >= RECURRING_FIXES &&
           llabs(visit->change->now.wall_ms - first_wall_ms) < RECURRING_WITHIN_MS;
}

/* An outage says nothing against a spec, so it does not stop one that is proven. */
static bool awaits_retry(const struct step *step)
{
    bool is_excused = step->has_lapsed && step_heals(step);
    return step->state == STEP_FAILED || (step->state == STEP_UNDONE && !is_excused);
}

static void follow_ended_step(const struct visit *visit, enum status status)
{
    const struct step *step = visit->step;
    bool is_blank = step->state == STEP_SKIPPED && !step->trial.id && !step->stored.fixed_at;
    if (awaits_retry(step))
        return;
    if (status == STATUS_OUT_OF_SYNC && !step->stored.recurring && keeps_drifting(visit))
        set_recurring(visit, true);
    else if (status == STATUS_OUT_OF_SYNC && !step->stored.recurring)
        open_step(visit, false);
    else if (status == STATUS_IN_SYNC && step->stored.recurring)
        set_recurring(visit, false);
    else if (status == STATUS_IN_SYNC && is_blank &&
             !rollout_varies_by_target(visit->core, visit->rollout))
        delete_step(step, visit->change);
}

/* A label has changed what the checks mean on this target. */
static void follow_new_spec(const struct visit *visit, enum status status)
{
    const struct step *step = visit->step;
    /* With nothing to fix, only a retry would put such a host back in service. */
    bool is_drained = step->state == STEP_FAILED && step_left_drained(step);
    if (!step_is_over(step)) {
        json_t *record = json_copy(step->stored.json);
        note_new_spec(visit, record);
        put(visit, record);
    } else if (status == STATUS_OUT_OF_SYNC) {
        open_step(visit, true);
    } else if (status == STATUS_IN_SYNC && !is_drained) {
        put_in_sync(visit);
    }
}

/* Whether a label has brought a host that was already there under one of the checks. That changes
 * what it receives, as its joining the fleet would not. */
static bool was_selected_late(const struct rollout *rollout, const struct target *target)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        if (audit && audit->auto_fix.selected_late && !audit->auto_fix.has_matched)
            return true;
    }
    return false;
}

static void visit_target(struct visit *visit, const struct target *target)
{
    const struct step *step = rollout_step(visit->rollout, target);
    if (!rollout_concerns(visit->rollout, target) ||
        (step && step_is_over(step) && !step_is_at_rest(step)))
        return;
    visit->target = target;
    visit->step = step;
    visit->pin = step_pin(visit->rollout, target);
    enum status status = status_of(visit->rollout, target);
    if (step && !text_equal(visit->pin.text, step->stored.pin))
        follow_new_spec(visit, status);
    else if (step && step_is_over(step))
        follow_ended_step(visit, status);
    else if (!step && status == STATUS_OUT_OF_SYNC)
        open_step(visit,
                  visit->rollout->stored.proven && was_selected_late(visit->rollout, target));
    else if (!step && status == STATUS_IN_SYNC &&
             rollout_varies_by_target(visit->core, visit->rollout))
        put_in_sync(visit);
}

void enforce_plan_step(const struct core *core, const struct rollout *standing,
                       const char *subcloud, const char *key, struct change *change,
                       struct step_changes *changes)
{
    struct visit visit = {.core = core, .rollout = standing, .change = change, .changes = changes};
    const struct target *target = target_by_key(core, subcloud, key);
    if (target) {
        visit_target(&visit, target);
        return;
    }
    /* A standing rollout lasts for as long as its spec, and must not outgrow the fleet. */
    const struct lane *lane = index_find(&standing->lanes, subcloud);
    const struct step *step = lane ? index_find(&lane->steps, key) : NULL;
    if (step && step_is_at_rest(step))
        delete_step(step, change);
}
