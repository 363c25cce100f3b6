/* Following a rollout until it ends, pauses, or has only deferred targets left. */
#ifndef CLI_COMMANDS_ROLLOUT_WAIT_H
#define CLI_COMMANDS_ROLLOUT_WAIT_H
#include "cli/frame/resource.h"

/* Shows progress on standard error and the outcome on standard output; returns as a command does.
 * Only the call's --timeout limits it. */
int rollout_wait(struct call *call, const struct api_object *rollout);
#endif
