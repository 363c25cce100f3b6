#include "core/rollout/rival.h"

#include <string.h>

#include "core/model/state.h"
#include "core/rollout/pin.h"
#include "core/rollout/target.h"

/* A service whose file has changed since is not the same spec, though its own check is. */
static bool is_rival(const struct rollout *rollout, const struct rollout *standing,
                     const char *check)
{
    const char *heeds = standing->stored.heeds;
    return !rollout_is_automatic(rollout) && rollout->stored.mode == FIX_MODE_WHOLE &&
           (!heeds || strcmp(rollout->name, heeds) >= 0) && rollout_fixes(rollout, check) &&
           rollouts_agree(rollout, standing);
}

static bool holds_back(const struct rollout *rival, const struct rollout *standing)
{
    const size_t *counts = rival->counts;
    if (rival->stored.undone_by || standing->stored.proven)
        return rival->stored.undone_by != NULL;
    if (rival->state == ROLLOUT_RUNNING)
        return counts[STEP_PENDING] + counts[STEP_RUNNING] + counts[STEP_SOAKING] +
                   rival->failures >
               0;
    return rival->state != ROLLOUT_COMPLETE;
}

/* Only the latest rollout of each check counts: it knows more than those before it. */
const struct rollout *rollout_rival(const struct core *core, const struct rollout *standing)
{
    const struct index *all = &core->rollouts.all;
    for (size_t task = 0; task < standing->task_count; task++) {
        for (size_t i = all->count; i-- > 0;) {
            const struct rollout *rival = index_at(all, i);
            if (!is_rival(rival, standing, standing->tasks[task].check))
                continue;
            if (holds_back(rival, standing))
                return rival;
            if (rival->counts[STEP_COMPLETE] > 0)
                break;
        }
    }
    return NULL;
}

const struct rollout *step_rival(const struct core *core, const struct step *step)
{
    const struct rollout *standing = step->lane->rollout;
    const struct index *all = &core->rollouts.all;
    for (size_t task = 0; task < standing->task_count; task++) {
        for (size_t i = all->count; i-- > 0;) {
            const struct rollout *rival = index_at(all, i);
            const struct step *other = is_rival(rival, standing, standing->tasks[task].check)
                                           ? rollout_step_like(rival, step)
                                           : NULL;
            if (other && other->state == STEP_COMPLETE)
                break;
            if (other && other->state != STEP_SKIPPED)
                return rival;
        }
    }
    return NULL;
}

static bool was_relabelled(const struct core *core, const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    const struct target *target = step_target(core, step);
    return target && rollout_varies_by_target(core, rollout) &&
           !text_equal(step_pin(rollout, target).text, step->stored.pin);
}

static const struct rollout *former_failure_of(const struct core *core, const struct step *step,
                                               const char *check)
{
    const struct rollout *standing = step->lane->rollout;
    for (size_t i = core->rollouts.all.count; i-- > 0;) {
        const struct rollout *former = index_at(&core->rollouts.all, i);
        if (!former->stored.superseded || !rollout_fixes(former, check))
            continue;
        const struct step *other = rollout_step_like(former, step);
        if (!rollouts_agree(former, standing) || (other && was_relabelled(core, other)))
            return NULL;
        if (other && other->is_failure)
            return former;
        if (former->stored.overrules || (other && other->state == STEP_COMPLETE))
            return NULL;
    }
    return NULL;
}

const struct rollout *step_former_failure(const struct core *core, const struct step *step)
{
    const struct rollout *standing = step->lane->rollout, *former = NULL;
    if (standing->stored.overrules)
        return NULL;
    for (size_t task = 0; !former && task < standing->task_count; task++)
        former = former_failure_of(core, step, standing->tasks[task].check);
    return former;
}
