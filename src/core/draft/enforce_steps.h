/* Keeping a standing rollout's steps in line with its targets: a step is opened for each target
 * that is out of sync, unless its last one failed or was undone, or it keeps drifting. */
#ifndef CORE_DRAFT_ENFORCE_STEPS_H
#define CORE_DRAFT_ENFORCE_STEPS_H
#include "core/model/rollout.h"
#include "core/record/change.h"

/* What the steps that were planned so far mean for their rollout. */
struct step_changes {
    bool opened;   /* It has work again. */
    bool new_spec; /* A target would receive something that the waves have not proven. */
};

/* Whether a new standing rollout starts with a step for the target. A target_filter (draft.h). */
bool enforce_starts_with(const struct core *core, const struct target *target, void *rollout);

/* Plan the change, if any, to the step of the target with this key, which may be gone. */
void enforce_plan_step(const struct core *core, const struct rollout *standing,
                       const char *subcloud, const char *key, struct change *change,
                       struct step_changes *changes);
#endif
