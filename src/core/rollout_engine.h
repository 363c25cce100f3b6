/* The inside of rollouts, a section for each file. Only the core includes this. */
#ifndef CORE_ROLLOUT_ENGINE_H
#define CORE_ROLLOUT_ENGINE_H
#include "core/core.h"

#define STEP_MARGIN_MS (10 * SECOND_MS) /* Past a timeout that the agent enforces itself. */

/* Until when a step waits for an audit that it asks for now. */
static inline int64_t step_answer_due_ms(const struct core *core, const struct audit *audit)
{
    return core->now.mono_ms + audit->check->spec.timeout_ms + STEP_MARGIN_MS;
}

/* rollout.c: what the rest of the core calls, and the committing of steps. */

void rollouts_init(struct rollouts *rollouts);

/* Something about the subcloud has changed, or about any rollout. */
void rollouts_notice(struct core *core, const char *subcloud);
void rollouts_stir(struct core *core, struct rollout *rollout);

/* Advance a bounded number of the lanes that have been stirred. */
void rollouts_run(struct core *core);
bool rollouts_are_settled(const struct core *core);

uint64_t rollouts_next_id(const struct rollouts *rollouts);
void rollouts_update_states(struct core *core);
void rollouts_want_alarms(struct alarm_round *round);

/* The first check or gate that is no longer as it was pinned, or NULL. */
const char *rollout_changed_check(const struct core *core, const struct rollout *rollout);
bool rollout_fixes(const struct rollout *rollout, const char *check);
bool rollout_may_fix(const struct rollout *rollout);
void rollout_propose_pause(struct core *core, struct rollout *rollout, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* For a step whose hindrance is HINDRANCE_SPEC_CHANGED. */
void step_pause_for_change(struct core *core, const struct step *step);

/* Takes over `record`. */
void step_propose(struct core *core, struct step *step, json_t *record);

/* rollout_record.c: rollouts in memory, from their records. */

/* `subcloud` and `host` are NULL for the rollout's own record. */
void rollouts_apply(struct core *core, const char *name, const char *subcloud, const char *host,
                    json_t *body);

void rollouts_fini(struct core *core);
/* These three also serve plans, which build a rollout that the core does not hold. */
struct rollout *rollout_new(const char *name, json_t *record);
struct step *rollout_put_step(struct rollout *rollout, const char *subcloud, const char *host,
                              json_t *record);
void rollout_free(struct rollout *rollout);

/* {CHECK: {hash, phases}} for the checks and gates in a rollout's record; NULL if one is gone. */
json_t *rollout_pins(const struct fleet *fleet, json_t *record, struct error *err);
struct phrase rollout_pin_text(uint64_t pin);
struct phrase step_pin(const struct rollout *rollout, const struct host *host);

/* "phase 2 of 3 of ", or nothing. */
struct phrase task_phase_words(const struct task *task);

/* NULL once it has been through all. */
const struct task *step_task(const struct step *step);

bool step_is_over(const struct step *step);
void step_set_state(struct step *step, enum step_state state);

/* rollout_hindrance.c: what holds a step up. It changes nothing. */

struct host *step_host(const struct core *core, const struct step *step);
bool host_is_in_touch(const struct host *host);

/* NULL if the host does not have the task's check, or that has no fix there. */
struct audit *step_audit(const struct host *host, const struct task *task);

/* Whether the host has any of the rollout's checks. */
bool rollout_concerns(const struct rollout *rollout, const struct host *host);

/* For an idle step, barriers apart. */
enum hindrance hindrance_of(const struct core *core, const struct step *step);

/* For one that holds a slot and is about to send a fix. The second also minds a pause. */
enum hindrance hindrance_to_fix(const struct core *core, const struct step *step);
bool step_may_fix(const struct core *core, const struct step *step);

/* It changed its host, failed, and waits to be tried again. It has still proven nothing, so it goes
 * first, and what its own fixes may have caused does not defer it. */
bool step_is_retried(const struct step *step);

bool step_is_between_phases(const struct step *step);

/* Its last phase may be what took the host offline. So it is not deferred, but takes a slot until
 * the host is back or the step fails. */
bool step_is_lost_between_phases(const struct core *core, const struct step *step);

enum step_state hindrance_state(enum hindrance hindrance);
bool step_is_urgent(const struct core *core, const struct step *step);

/* The audit that defers the step as unknown, or NULL. */
const struct audit *step_unknown_audit(const struct core *core, const struct step *step);

/* How long until the subcloud's window opens: 0 if it is open, -1 with no known timezone. */
int64_t subcloud_window_wait_ms(const struct core *core, const struct subcloud *subcloud);

/* rollout_fix.c: what is sent for a step whose fix is stored. */

int64_t fix_timeout_ms(const struct audit *audit);

/* Sets the step's deadline. Fails if there is nothing to send. */
int step_send_fix(struct core *core, struct step *step, const struct audit *audit,
                  struct error *err);

/* Ask how the fix went, once on each connection. Returns whether an agent was asked just now. */
bool step_ask_about_fix(struct core *core, struct step *step, const struct host *host);

/* rollout_step.c: a step's way from taking a slot to giving it up. */

/* It has changed its host and not yet passed its gates. It keeps its slot until it does, or fails.
 */
bool step_is_on_trial(const struct step *step);

void step_start(struct core *core, struct step *step);
void step_resume(struct core *core, struct step *step); /* One that was running at a restart. */

/* Do what can be done now. Returns when time alone will allow more, or NEVER. */
int64_t step_advance(struct core *core, struct step *step);

void step_skip(struct core *core, struct step *step);
void step_take_result(struct core *core, struct step *step, const struct fix_result *result);

/* rollout_gate.c: a gate is open to a host when the host's own audit of that check is in sync, or,
 * if it has none, all those in its subcloud. */

struct gates {
    const struct audit *closed; /* The first audit that is not in sync. */
    const char *missing;        /* A gate that has no audit in the subcloud any more. */
};
struct gates gates_look(const struct rollout *rollout, const struct host *host);

/* One fix may undo another's work, so after a step's last task all its checks must be in sync
 * together. Returns one that is out of sync, else one that is unknown, and where its tasks start.
 */
struct audit *step_unconfirmed_check(const struct step *step, const struct host *host,
                                     size_t *position);

/* Those checks too need evidence from after the step's last fix. Returns when it is due. */
int64_t step_doubt_checks(struct core *core, const struct step *step, const struct host *host);

/* From now on only new evidence opens them. */
void gates_doubt(struct core *core, const struct rollout *rollout, const struct host *host);
void gates_audit_closed(struct core *core, const struct rollout *rollout, const struct host *host);

/* rollout_lane.c: the pace within a subcloud, and among subclouds. */

void lane_stir(struct core *core, struct lane *lane);
void lane_advance(struct core *core, struct lane *lane);
void lanes_admit(struct core *core, struct rollout *rollout);

/* How many more canaries may start; SIZE_MAX once they have all passed. */
size_t rollout_canary_room(const struct rollout *rollout);

/* The lane's group, if its limit leaves no room for the lane; else NULL. */
const struct group *lane_full_group(const struct core *core, const struct lane *lane);

/* plan_rollout.c */

/* Fails if the checks have changed so that the rollout can be neither resumed nor retried. */
int rollout_check_resumable(const struct core *core, const struct rollout *rollout,
                            struct error *err);

/* rollout_words.c */

/* What keeps a step that holds a slot from its next fix. To be freed. */
char *step_obstacle(const struct core *core, const struct step *step);

/* What the step is doing or waiting for, or how it ended. To be freed. */
char *step_detail(const struct core *core, const struct step *step);
#endif
