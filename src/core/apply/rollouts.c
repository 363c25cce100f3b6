#include "core/apply/rollouts.h"

#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/engine.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/step.h"
#include "core/rollout/target.h"

static void forget_rollout(struct core *core, struct rollout *rollout)
{
    INDEX_FOREACH(struct lane, lane, &rollout->lanes)
        timers_cancel(&core->timers, &lane->timer);
    timers_cancel(&core->timers, &rollout->timer);
    if (index_find(&core->rollouts.live, rollout->name))
        index_remove(&core->rollouts.live, rollout);
    index_remove(&core->rollouts.all, rollout);
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step->activity != ACTIVITY_IDLE)
                step_vacate_target(core, step);
        }
    }
    rollout_free(rollout);
}

void rollouts_fini(struct core *core)
{
    for (struct rollout *rollout; (rollout = index_last(&core->rollouts.all));)
        forget_rollout(core, rollout);
    index_fini(&core->rollouts.all);
    index_fini(&core->rollouts.live);
}

/* A restart must not cut a delay short, nor a stepped clock stretch it. */
static void load_step(struct core *core, struct step *step)
{
    struct lane *lane = step->lane;
    int64_t delay_ms = lane->rollout->stored.delay_ms;
    int64_t rested_wall_ms = step->stored.finished_wall_ms + delay_ms;
    if (step->stored.touched && rested_wall_ms > lane->rest.wall_ms)
        lane->rest = deadline_load(core, rested_wall_ms, delay_ms);
    if (step->stored.state == STEP_RUNNING)
        step_resume(core, step);
}

static void put_rollout(struct core *core, struct rollout *rollout, const char *name, json_t *body)
{
    if (rollout) {
        rollout_decode(rollout, body);
    } else {
        rollout = rollout_new(name, body);
        index_add(&core->rollouts.all, rollout);
    }
    if (!index_find(&core->rollouts.live, name))
        index_add(&core->rollouts.live, rollout); /* Until a review finds that it has ended. */
    rollout_mark_dirty(core, rollout);
}

void rollouts_apply(struct core *core, const char *name, const char *subcloud,
                    const char *step_name, json_t *body)
{
    struct rollout *rollout = index_find(&core->rollouts.all, name);
    if (!subcloud && body) {
        put_rollout(core, rollout, name, body);
    } else if (!subcloud) {
        forget_rollout(core, rollout);
    } else {
        struct step *step = rollout_put_step(rollout, subcloud, step_name, body);
        if (core->phase == CORE_LOADING)
            load_step(core, step);
        mark_lane_dirty(core, step->lane);
    }
}
