/* The heartbeat failure detector for one host on one network. Times are in awake time
 * (model/awake_clock.h). */
#ifndef CORE_HEALTH_PULSE_H
#define CORE_HEALTH_PULSE_H
#include "core/model/health.h"
#include "core/spec/group_spec.h"

/* Count silence from `from_ms` on, as after a change of period. What is known so far stays. */
void track_restart(struct track *track, int64_t from_ms);

/* Take in a pulse. */
void track_hear(struct track *track, const struct heartbeat_spec *spec, int64_t now_ms);

/* Take note of the silence so far. Returns when it will next grow worse, or NEVER. */
int64_t track_listen(struct track *track, const struct heartbeat_spec *spec, int64_t now_ms);

/* Whether the track had an outage, and at least two pulses in a row have come since. */
bool track_is_returning(const struct track *track);
#endif
