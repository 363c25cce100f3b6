/* What a step is doing or waiting for, in sentences that readers may see. */
#ifndef CORE_ROLLOUT_STEP_DETAIL_H
#define CORE_ROLLOUT_STEP_DETAIL_H
#include "core/model/rollout.h"

/* The detail of a step that needed no fix. It is stored, and step_was_needless() goes by it. */
#define DETAIL_IN_SYNC "already in sync"

#define DETAIL_UNDONE "undone, and confirmed to be as it was before"
#define DETAIL_NO_NEW_CONNECTION                                                        \
    "no new connection from it got through in time after its change (confirm_within), " \
    "or the change has broken its agent"

/* "the reboot", "the `before` hook"... for any stage but a check's. */
const char *stage_words(enum stage stage);

/* The step's next fix: "phase 2 of 3 of schema", "the reboot". To be freed. */
char *step_name_next(const struct step *step);

/* What keeps a step that has a slot from its next fix. To be freed. */
char *step_describe_fix_blocker(const struct core *core, const struct step *step);

/* What the step is doing or waiting for, or how it ended. To be freed. */
char *step_detail(const struct core *core, const struct step *step);

/* What to do about a rollout that can be neither resumed nor retried; else NULL. To be freed. */
char *rollout_describe_dead_end(const struct core *core, const struct rollout *rollout);

/* "phase 2 of 3 of ", or nothing. */
struct phrase task_phase_words(const struct task *task);
#endif
