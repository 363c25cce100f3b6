#include "core/rollout/step_slot.h"

#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/target.h"

void step_begin(struct core *core, struct step *step, enum activity activity)
{
    step->activity = activity;
    step->confirm_by_ms = NEVER;
    step->declined_ms = 0;
    step->undo_confirmed = step->undo_gated = false;
    step->lane->rollout->under_way++;
    step_occupy_target(core, step);
}

void step_take_slot(struct step *step)
{
    step->has_slot = true;
    step->has_used_slot = false;
    step->lane->busy++;
}

void step_free_slot(struct core *core, struct step *step)
{
    if (!step->has_slot)
        return;
    step->has_slot = false;
    step->lane->busy--;
    mark_neighbours_dirty(core, step); /* It may count towards min_available again. */
}

void step_release(struct core *core, struct step *step)
{
    step_free_slot(core, step);
    step->activity = ACTIVITY_IDLE;
    step->fixed = step->paused = false;
    step_follow_record(step);
    xstrset(&step->polled.progress, NULL);
    xstrset(&step->output, NULL);
    step->lane->rollout->under_way--;
    step_vacate_target(core, step);
    mark_neighbours_dirty(core, step);
    mark_heeding_steps_dirty(core, step);
    mark_enforced_step_dirty(core, step);
}
