/* Standing probes: an agent that has answered a probe may go on running it by itself. It then sends
 * only what differs, and one note for all the probes of an interval that are unchanged. The time of
 * that note is kept once, in their `struct probe_set`, so a note costs the same for any number.
 *
 * An audit joins its set only by a result that names its present request. It leaves with each new
 * request, error, change of input and loss of the link, and is set apart when a note excepts it or
 * none comes. So a note can refresh only facts that the agent still holds, for the very request
 * that brought them.
 *
 * These functions may move an audit's `due_ms` and `status_holds_until_ms`. */
#ifndef CORE_AUDIT_STANDING_H
#define CORE_AUDIT_STANDING_H
#include "core/model/audit.h"
#include "core/record/message.h"

struct core;
struct target;

/* A probe is about to be sent. Returns the interval at which it may stand, or 0. */
int64_t standing_offer(struct core *core, struct audit *audit);

/* The agent has answered the audit's request, and says that the probe stands. Returns false if it
 * does so on other terms than the check now has. */
bool standing_join(struct core *core, struct audit *audit, bool watched);

/* Whether the probe stands, and with the interval and the timeout that its check now has. */
bool standing_is_current(const struct audit *audit);

/* Stop believing the agent's notes and further results. It may still run the probe. */
void standing_leave(struct core *core, struct audit *audit);

/* Also forget the offer. Returns whether there was one, so that the agent must be told. */
bool standing_withdraw(struct core *core, struct audit *audit);

void standing_take_note(struct core *core, struct target *target, const struct probe_note *note);
#endif
