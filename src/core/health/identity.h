/* What hellos say about the machine behind a host: a reboot, a clone, a wrong clock. */
#ifndef CORE_HEALTH_IDENTITY_H
#define CORE_HEALTH_IDENTITY_H
#include "core/model/fleet.h"
#include "core/record/message.h"

/* How long the duplicate-identity alarm outlasts the last sign of a clone. This is longer than an
 * agent's slowest retry, so that a clone that keeps dialling keeps the alarm. */
#define DUPLICATE_QUIET_MS (90 * SECOND_MS)

/* Take in an agent's hello. Fails with ERROR_CONFLICT if two agents share the key and the other one
 * is connected. */
int identity_admit(struct core *core, struct host *host, const struct hello *hello,
                   struct error *err);

/* Update the host's clock skew, and forget a clone that has gone. Returns the awake time at which
 * to look again, or NEVER. */
int64_t identity_assess(struct core *core, struct host *host);

void identity_fini(struct identity *identity);
#endif
