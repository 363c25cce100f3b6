/* A step's way from taking a slot to giving it up.
 *
 * For each task in turn:  CHECKING -> COMMITTING -> FIXING -> CONFIRMING;  then GATING, LEAVING.
 *
 * A fix is committed, rechecked and then sent, once. After that the agent is only ever asked about
 * it, so neither a restart nor a reconnect can run it twice, or late.
 *
 * Once a fix has run, the only ways out are through the gates, a failure or the operator's abort.
 * A step that went back to waiting would let the same change go on to the next host, unproven. */
#ifndef CORE_ROLLOUT_STEP_H
#define CORE_ROLLOUT_STEP_H
#include "core/model/rollout.h"
#include "core/record/message.h"

/* Give a slot to a step that nothing blocks. */
void step_start(struct core *core, struct step *step);

/* Give its slot back to a step that was running when the controller last stopped. */
void step_resume(struct core *core, struct step *step);

/* Do what can be done now. Returns when time alone will allow more, or NEVER. */
int64_t step_advance(struct core *core, struct step *step);

/* Propose to skip an idle step, with its blocker as the reason. */
void step_skip(struct core *core, struct step *step);

/* Take in how a fix ended. It is ignored unless the step waits for that fix. */
void step_take_result(struct core *core, struct step *step, const struct fix_result *result);

/* The target's link is busy. A step waits for its audits as long as those wait for the line. */
void step_excuse_busy_link(const struct core *core, const struct target *target);

/* A fix that is still on its way to the agent gets that much more time. */
void step_delay_fix(struct step *step, int64_t delay_ms);

/* What a fix of a polled subcloud says of its progress. It is only shown, and never stored. */
void step_take_progress(struct step *step, const char *progress);
#endif
