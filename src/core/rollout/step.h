/* A step's state machine. A change is on trial until it is proven:
 *
 *   before -> fixes -> reboot -> audits -> after -> gates | soak -> kept
 *             \____ any failure, or no word from the controller ____/ -> undo
 *
 * The step has a slot up to the bar. This file starts a step, and hands each of its activities to
 * the file for that part: step_fixes.h, step_gates.h, soak.h and undo.h. */
#ifndef CORE_ROLLOUT_STEP_H
#define CORE_ROLLOUT_STEP_H
#include "core/model/rollout.h"

/* Give a slot to a step that nothing blocks. */
void step_start(struct core *core, struct step *step);

/* Take up whatever a step that has just been loaded was doing when the controller last stopped. */
void step_resume(struct core *core, struct step *step);

/* Do what can be done now. Returns when time alone will allow more, or NEVER. */
int64_t step_advance(struct core *core, struct step *step);

/* Propose to skip an idle step, with its blocker as the reason. One that is on trial between two
 * phases is first called off. */
void step_give_up(struct core *core, struct step *step);

/* Take in how a fix ended. It is ignored unless the step waits for that fix. */
void step_take_result(struct core *core, struct step *step, const struct fix_result *result);

/* The target's link is busy. A step waits for its audits as long as those wait for the line. */
void step_excuse_busy_link(const struct core *core, const struct target *target);

/* A fix that is still on its way to the agent gets that much more time. */
void step_delay_fix(struct step *step, int64_t delay_ms);

/* What a fix of a polled subcloud says of its progress. It is only shown, and never stored. */
void step_take_progress(struct step *step, const char *progress);
#endif
