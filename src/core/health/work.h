/* What the work of this room costs, so that health_run() can stop after a slice of it. The unit is
 * the visit of FLEET_VISITS_PER_RUN: a look at one host, or the judging of one audit. */
#ifndef CORE_HEALTH_WORK_H
#define CORE_HEALTH_WORK_H
#include "core/model/state.h"

#define HEALTH_VISITS_PER_RUN 10000
#define VISITS_PER_WORDING 4 /* Of one alarm. */
#define VISITS_PER_EVENT 4   /* For raising or clearing it, besides. */

static inline void health_charge(struct core *core, size_t visits)
{
    core->health.work += visits;
}

static inline bool health_has_time(const struct core *core)
{
    return core->health.work < core->health.slice_limit;
}

/* Take the first link off a queue, and charge for a visit. NULL if the slice is over. */
static inline struct list *health_take_next(struct core *core, struct list *queue)
{
    struct list *link = health_has_time(core) ? list_pop(queue) : NULL;
    health_charge(core, link != NULL);
    return link;
}
#endif
