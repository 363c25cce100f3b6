/* What `muster why` tells an operator about a check that is out of sync on purpose. */
#ifndef CORE_ROLLOUT_ADVICE_H
#define CORE_ROLLOUT_ADVICE_H
#include "core/model/rollout.h"

/* If a rollout has undone the fix of this audit, or enforcement has stopped, a sentence that says
 * so and how to go on; else NULL. To be freed. */
char *audit_undo_advice(const struct core *core, const struct audit *audit);
#endif
