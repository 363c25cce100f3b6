/* The ways in which a step ends, and the records that say so.
 *
 * A trial that ends without its change being kept may still owe its target an undo, or the `after`
 * hook. The step then goes on to ACTIVITY_UNDOING (undo.h), and step_conclude() ends it later. */
#ifndef CORE_ROLLOUT_STEP_END_H
#define CORE_ROLLOUT_STEP_END_H
#include "core/model/rollout.h"

/* Propose the step's record in a state in which it goes on. `more`, which may be NULL, is merged in
 * and freed. */
void step_propose_state(struct core *core, struct step *step, enum step_state state, json_t *more);

/* Start the lane's delay, as the step is about to give up its slot. */
void step_start_delay(const struct core *core, struct step *step);

/* Go back to waiting, with the tasks so far done. */
void step_back(struct core *core, struct step *step);

void step_complete(struct core *core, struct step *step, const char *detail);
void step_end_as_skipped(struct core *core, struct step *step, const char *detail);

/* Propose to skip an idle step. */
void step_skip(struct core *core, struct step *step, const char *detail);

/* End the trial on evidence against the change. */
void step_fail(struct core *core, struct step *step, const char *format, ...) PRINTF_LIKE(3, 4);

/* End the trial for want of word. If the controller was away, the change is not blamed. */
void step_time_out(struct core *core, struct step *step, const char *format, ...) PRINTF_LIKE(3, 4);

/* End the trial with no verdict. Unless its rollout has been stopped, the step is then pending. */
void step_call_off(struct core *core, struct step *step, const char *why);

/* Something has gone wrong in putting the target back, so the step will end as failed. */
void step_fail_undo(struct core *core, struct step *step, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The same, where `rollout undo` is refused by a host. That harms nothing, so it pauses nothing. */
void step_note_refusal(struct core *core, struct step *step, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Whether the `after` hook has yet to run. It never runs on a host that is left changed and failed,
 * which must stay out of service. */
bool step_owes_after(const struct step *step);

/* End a step whose trial has ended, and that owes nothing more. */
void step_conclude(struct core *core, struct step *step);

/* Record an event about the step's target. */
void step_record_event(struct core *core, const struct step *step, const char *type,
                       const char *detail);
#endif
