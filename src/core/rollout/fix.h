/* What is sent to start a step's fix, or to find out how it went; and how long each may take. */
#ifndef CORE_ROLLOUT_FIX_H
#define CORE_ROLLOUT_FIX_H
#include "core/model/rollout.h"

/* A step waits this much past a timeout that the agent enforces itself, for the answer to
 * travel. */
#define STEP_MARGIN_MS (10 * SECOND_MS)

/* How long the audit's fix may take. The default is longer for one that updates a subcloud's hosts
 * through its API. */
int64_t fix_timeout_ms(const struct audit *audit);

/* Until when a step waits for an audit that it asks for now. */
int64_t step_answer_due_ms(const struct core *core, const struct audit *audit);

/* Until when a step waits, from now, for word of a host that is being put back. */
int64_t step_word_due_ms(const struct core *core, const struct step *step);

/* How long the fix of the step's present stage may take. */
int64_t step_fix_timeout_ms(const struct step *step, const struct target *target);

/* Whether the fix of the audit's kind would need a reboot, going by the last facts. */
bool audit_fix_reboots(const struct audit *audit);

/* The reboot that the fix of the step's task calls for, after the step's last fix. */
enum reboot step_fix_reboot(const struct step *step, const struct target *target);

/* Whether the step's present fix gives its agent a lease. */
bool step_takes_lease(const struct step *step);

/* Send the fix of the step's present stage, and set the step's deadline. Fails if there is nothing
 * to send. */
int step_send_fix(struct core *core, struct step *step, const struct target *target,
                  struct error *err);

/* Ask how the fix went, once on each connection. Returns whether an agent was asked just now. */
bool step_ask_about_fix(struct core *core, struct step *step, const struct target *target);
#endif
