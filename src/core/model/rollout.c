#include "core/model/rollout.h"

#include <stdlib.h>
#include <string.h>

#include "core/model/state.h"

const char *const rollout_state_names[] = {"running", "paused",  "complete",
                                           "failed",  "aborted", NULL};
const char *const step_state_names[] = {"pending", "deferred", "running", "complete",
                                        "failed",  "skipped",  NULL};

const char *rollout_id(const struct rollout *rollout)
{
    return rollout->name + strspn(rollout->name, "0");
}

uint64_t rollouts_next_id(const struct core *core)
{
    const struct rollouts *rollouts = &core->rollouts;
    const struct rollout *last = index_last(&rollouts->all);
    uint64_t id = last ? strtoull(last->name, NULL, 10) + 1 : 1;
    return id > rollouts->least_id ? id : rollouts->least_id;
}

bool rollout_is_automatic(const struct rollout *rollout)
{
    return text_equal(json_get_text(rollout->stored.json, "user"), AUTO_FIX_USER);
}

bool rollout_has_open_failures(const struct rollout *rollout)
{
    return rollout->counts[STEP_FAILED] > 0 && !rollout->stored.aborted && !rollout->stored.retried;
}

bool rollout_is_routine(const struct rollout *rollout)
{
    return rollout->stored.ended && rollout_is_automatic(rollout) &&
           !rollout_has_open_failures(rollout);
}

void rollouts_count(const struct core *core, size_t by_state[ROLLOUT_STATE_COUNT])
{
    memset(by_state, 0, ROLLOUT_STATE_COUNT * sizeof(*by_state));
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all)
        by_state[rollout->state] += rollout->state != ROLLOUT_FAILED || !rollout->stored.retried;
}

const struct rollout *rollout_find(const struct core *core, const char *id, struct error *err)
{
    INDEX_FOREACH(struct rollout, rollout, &core->rollouts.all) {
        if (strcmp(rollout_id(rollout), id) == 0)
            return rollout;
    }
    error_as(err, ERROR_NOT_FOUND, "there is no rollout \"%.40s\"; see `muster rollout list`", id);
    return NULL;
}

const struct step *rollout_step(const struct rollout *rollout, const struct target *target)
{
    const struct lane *lane = index_find(&rollout->lanes, target->subcloud->name);
    return lane ? index_find(&lane->steps, target_key(target)) : NULL;
}

bool rollout_fixes(const struct rollout *rollout, const char *check)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        if (text_equal(rollout->tasks[i].check, check))
            return true;
    }
    return false;
}

bool rollout_may_fix(const struct rollout *rollout)
{
    return !rollout->stored.aborted && !rollout->stored.paused && !rollout->pause_proposed;
}

const struct task *step_task(const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    return step->position < rollout->task_count ? &rollout->tasks[step->position] : NULL;
}

bool step_is_over(const struct step *step)
{
    return step->stored.state > STEP_RUNNING;
}

bool step_is_on_trial(const struct step *step)
{
    return step->fixed && step->lane->rollout->stored.mode != FIX_MODE_PRESTAGE;
}

bool lane_is_active(const struct lane *lane)
{
    return list_is_linked(&lane->active_link);
}
