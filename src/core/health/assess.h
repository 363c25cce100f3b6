/* From the evidence of their pulses to the state of a subcloud and of each of its hosts. */
#ifndef CORE_HEALTH_ASSESS_H
#define CORE_HEALTH_ASSESS_H
#include "core/model/fleet.h"

/* Work out the state of the subcloud and its hosts. Returns the awake time at which to look again
 * if no pulse changes anything, or NEVER. */
int64_t assess_subcloud(struct core *core, struct subcloud *subcloud);

/* Whether a check with `degrade: true` was last found out of sync. */
bool audit_degrades(const struct audit *audit);
#endif
