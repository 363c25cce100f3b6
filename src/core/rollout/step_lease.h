/* The controller's side of a step's lease. With `undo`, the agent takes a lease before it touches
 * anything, and undoes the step by itself if that runs out. We renew it for as long as the trial
 * goes well, and at its end tell the agent to keep the step. The agent counts the first renewal
 * after a fix, and the `keep`, only once a new connection has got through. */
#ifndef CORE_ROLLOUT_STEP_LEASE_H
#define CORE_ROLLOUT_STEP_LEASE_H
#include "core/model/rollout.h"

/* Renew the lease, or repeat the `keep`, if that is due. Returns when it next is, or NEVER. */
int64_t lease_tend(struct core *core, struct step *step, const struct target *target);

/* A fix of the step has ended, so the lease must prove itself again. */
void lease_restart(const struct core *core, struct step *step);

/* Renew the lease now, or tell the agent to keep the step. */
void lease_renew_now(struct step *step);
void lease_keep(struct step *step);

/* Whether the host is known to be able to reconnect, or the step has no lease. */
bool lease_is_proven(const struct step *step);

/* Whether the agent has begun an undo of its own. */
bool lease_has_run_out(const struct step *step);

/* Whether the controller has been away, or cut off, since the lease was last known to be good. */
bool lease_blames_outage(const struct core *core, const struct step *step);

/* When the lease must have run out, unless more is heard; NEVER if none is running down. */
int64_t lease_ends_ms(const struct step *step);

void lease_take_report(struct core *core, struct step *step, const struct lease_report *report);
#endif
