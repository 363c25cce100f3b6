/* Following a rollout until it ends, pauses, or has only deferred targets left, and no host of it
 * is still being undone. */
#ifndef CLI_COMMANDS_ROLLOUT_WAIT_H
#define CLI_COMMANDS_ROLLOUT_WAIT_H
#include "cli/frame/command.h"

/* Shows progress on standard error and the outcome on standard output; returns as a command does.
 * Only the call's --timeout limits it. `lacking` is from the reply that started an undo, and
 * becomes part of the outcome; or it is NULL. */
int rollout_wait(struct call *call, const char *id, json_t *lacking);
#endif
