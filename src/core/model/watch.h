/* Which rollouts care about which checks, so that an audit wakes only the steps that it can
 * concern. A rollout watches its checks and its gates, and a standing one also what its checks
 * need. */
#ifndef CORE_MODEL_WATCH_H
#define CORE_MODEL_WATCH_H
#include "core/model/rollout.h"

/* Work out afresh what the rollout watches. One that is neither live nor standing watches
 * nothing. */
void rollout_update_watches(struct core *core, struct rollout *rollout);
#endif
