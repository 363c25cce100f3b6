/* The life of an audit, and when it probes. Each audit has its own timer, deadline and backoff, so
 * that it fails alone, and none ever gives up. */
#ifndef CORE_AUDIT_SCHEDULE_H
#define CORE_AUDIT_SCHEDULE_H
#include "core/model/fleet.h"
#include "core/record/message.h"

/* Make an audit, or give one the binding of a changed spec. Both take over the reference to
 * `binding`. */
struct audit *audit_new(struct core *core, struct check *check, struct target *target,
                        struct binding *binding);
void audit_rebind(struct core *core, struct audit *audit, struct binding *binding);

/* The check no longer applies to a target that stays. Call audit_free() next. */
void audit_forget(struct core *core, const struct audit *audit);
void audit_free(struct core *core, struct audit *audit);

/* Audit as soon as possible, or once more after the pending request. */
void audit_soon(struct core *core, struct audit *audit);

/* What the audit looks at, or for, may have changed: only a new request can show in-sync. */
void audit_require_fresh(struct core *core, struct audit *audit);

/* The audit's target came or went: require fresh facts, and drop the pending request and the
 * backoff. */
void audit_restart(struct core *core, struct audit *audit);
void target_restart_audits(struct core *core, struct target *target);

/* Work out the status again, and what follows from it. */
void audit_refresh(struct core *core, struct audit *audit);

/* The wall clock has been set, or has gained or lost our trust. */
void audit_follow_clock(struct core *core, struct audit *audit);

/* Take in the answer to the pending probe, or the news of a standing one, and schedule the next.
 * Any other answer is ignored. */
void audit_take_result(struct core *core, struct audit *audit, const struct probe_result *result);

/* The pending probe was queued or has started; see outbound_probe_reached_stage(). */
void audit_set_probe_stage(struct core *core, struct audit *audit, enum probe_stage stage);
#endif
