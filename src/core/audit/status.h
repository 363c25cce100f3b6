/* An audit's status is always derived, so that it cannot outlive a change of the desired state.
 * status_derive() computes an audit's status from its facts and the present spec, and
 * status_update() alone writes it down and rolls it up. */
#ifndef CORE_AUDIT_STATUS_H
#define CORE_AUDIT_STATUS_H
#include "core/model/fleet.h"

/* Whether the audit has facts, and they are about what this binding looks at. */
bool facts_bear_on(const struct audit *audit, const struct binding *binding);

/* When the audit's facts are too old to count, unless they are confirmed first. */
int64_t status_stale_at_ms(const struct audit *audit);

/* Why the audit has its status now. `verdict` is filled in if the cause is CAUSE_JUDGED or
 * CAUSE_UNCONFIRMED. */
enum cause status_derive(const struct audit *audit, struct instant now, struct verdict *verdict);

/* Count a new audit, as unknown, in its subcloud's and the fleet's totals; and take it out. */
void status_enter(struct totals *totals, struct audit *audit);
void status_leave(struct totals *totals, struct audit *audit);

/* Derive the status anew, and set `status_holds_until_ms`. The rest is as for status_derive(). */
enum cause status_update(struct totals *totals, struct audit *audit, struct instant now,
                         struct verdict *verdict);

/* What the present facts would say under another binding. */
enum status status_foresee(const struct audit *audit, const struct binding *binding,
                           struct instant now);

/* The monotonic time at which time alone changes the verdict, or NEVER. */
int64_t verdict_holds_until_ms(const struct verdict *verdict, struct instant now);
#endif
