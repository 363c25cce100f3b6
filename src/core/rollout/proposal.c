#include "core/rollout/proposal.h"

#include <stdarg.h>

#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/pin.h"

void rollout_propose_pause(struct core *core, struct rollout *rollout, const char *format, ...)
{
    /* A paused rollout gets the proposal too: a resume that is already queued knows nothing of this
     * cause. */
    rollout->pause_in_flight = false;
    if (rollout->stored.aborted || rollout->pause_proposed)
        return;
    va_list args;
    va_start(args, format);
    rollout->pause_proposed = xvasprintf(format, args);
    va_end(args);
    mark_rollout_steps_dirty(core, rollout);
    mark_review_due(core, rollout);
}

void step_pause_for_change(struct core *core, const struct step *step)
{
    struct rollout *rollout = step->lane->rollout;
    /* If a check itself has changed, engine.c pauses the rollout and names that check.
     * A standing rollout accepts the change by itself (draft/enforce.c). */
    if (!rollout->stored.enforces && rollout_may_fix(rollout) &&
        !rollout_changed_check(core, rollout))
        rollout_propose_pause(core, rollout, "what its checks mean on %s changed after it started",
                              step->label);
}

void step_propose(struct core *core, struct step *step, json_t *record)
{
    step->proposed = record;
    list_append(&core->rollouts.proposals, &step->proposal_link);
}
