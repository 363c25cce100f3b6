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

/* Plan the changes to the steps of one subcloud. */
void enforce_plan_steps(const struct core *core, const struct rollout *standing,
                        const struct subcloud *subcloud, struct change *change,
                        struct step_changes *changes);

/* Plan the deletion of the steps of subclouds that are gone. */
void enforce_forget_deleted(const struct core *core, const struct rollout *standing,
                            struct change *change);
#endif
