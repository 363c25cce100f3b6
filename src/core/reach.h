/* What a planned apply would do to the fleet's status, as far as stored facts can tell. */
#ifndef CORE_REACH_H
#define CORE_REACH_H
#include "core/fleet.h"

/* The "reach" array of plan_preview(). */
json_t *reach_of(const struct fleet *fleet, const struct batch *planned, struct instant now);
#endif
