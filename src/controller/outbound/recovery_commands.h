/* Runs the groups' `on_failure` commands, each on a thread of its own. What they print is thrown
 * away, since it may repeat a password from the argv. */
#ifndef CONTROLLER_OUTBOUND_RECOVERY_COMMANDS_H
#define CONTROLLER_OUTBOUND_RECOVERY_COMMANDS_H
#include <event2/event.h>

#include "core/core.h"

struct recovery_commands *recovery_commands_new(struct event_base *loop, struct core *core);

/* Carry out an ACTION_RECOVER. The core always gets its answer. */
void recovery_commands_act(struct recovery_commands *commands, const struct action *action);

/* Have the commands that still run killed, and start no more. Draining waits until the core has had
 * their answers. All three accept NULL, and must be called in this order. */
void recovery_commands_stop(struct recovery_commands *commands);
void recovery_commands_drain(struct recovery_commands *commands);
void recovery_commands_free(struct recovery_commands *commands);
#endif
