/* Taking in the present time, with which each call into the core begins. It notices a stall of
 * the controller, and a step of its wall clock. */
#ifndef CORE_HEALTH_ADVANCE_H
#define CORE_HEALTH_ADVANCE_H
#include "base/duration.h"

struct core;

/* Set `core->now`. A time that is earlier than the last one given is ignored. */
void core_advance(struct core *core, struct instant now);
#endif
