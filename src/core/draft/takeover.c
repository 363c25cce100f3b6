#include "core/draft/takeover.h"

#include "core/model/state.h"
#include "core/rollout/pin.h"
#include "core/rollout/rollout_record.h"

/* Whether the draft does all that the older rollout would. */
static bool covers(const struct rollout *draft, const struct rollout *older)
{
    if (rollout_is_automatic(older) || older->stored.undoes || older->counts[STEP_DEFERRED] == 0 ||
        older->stored.mode != draft->stored.mode || (older->stored.force && !draft->stored.force))
        return false;
    return rollout_has_specs_of(draft, older);
}

static bool take_step(const struct rollout *draft, const struct step *step, struct change *change)
{
    if (step->state != STEP_DEFERRED || step->stored.touched || step_left_drained(step) ||
        step->proposed || !rollout_step_like(draft, step))
        return false;
    json_t *record = step_record_new(&step->stored, STEP_SKIPPED, &step->trial);
    json_put_text(record, "pin", step->stored.pin);
    json_put(record, "detail", json_sprintf("taken over by rollout %s", rollout_id(draft)));
    json_put_int(record, "finished_wall_ms", change->now.wall_ms);
    batch_put(&change->batch, record, STEP_KEY, step->lane->rollout->name, step->lane->name,
              step->name);
    return true;
}

size_t takeover_plan(const struct core *core, const struct rollout *draft, struct change *change)
{
    size_t emptied = 0;
    INDEX_FOREACH(const struct rollout, older, &core->rollouts.live) {
        if (!covers(draft, older))
            continue;
        size_t left = rollout_count_unfinished(older);
        INDEX_FOREACH(const struct lane, lane, &older->lanes) {
            INDEX_FOREACH(const struct step, step, &lane->steps)
                left -= take_step(draft, step, change);
        }
        emptied += left == 0;
    }
    return emptied;
}
