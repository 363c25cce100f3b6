/* Every fix of a step, be it a check's, a hook, a reboot or an undo, is committed, rechecked and
 * then sent, once. After that the agent is only ever asked about it, so neither a restart nor a
 * reconnect can run it twice, or late. */
#ifndef CORE_ROLLOUT_STEP_COMMIT_H
#define CORE_ROLLOUT_STEP_COMMIT_H
#include "core/model/rollout.h"

/* Propose the record of a fix of this stage, with a new id: ACTIVITY_COMMITTING. */
void step_commit_fix(struct core *core, struct step *step, const struct target *target,
                     enum stage stage);

/* The committed fix has run, or may have. Note in the trial what follows from that. `result` is
 * NULL if there has been no word of it. */
void step_note_fix_ran(struct core *core, struct step *step, const struct fix_result *result);

/* Keep the end of a fix's output, for the record of a failure. */
void step_keep_output(struct step *step, const char *output);
#endif
