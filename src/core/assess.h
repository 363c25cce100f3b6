/* From the evidence of its tracks to the state of a subcloud and each of its hosts. */
#ifndef CORE_ASSESS_H
#define CORE_ASSESS_H
#include "core/fleet.h"

/* Returns the attentive time at which to look again if no pulse changes anything, or NEVER. */
int64_t assess_subcloud(struct core *core, struct subcloud *subcloud);
#endif
