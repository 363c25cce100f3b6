/* From the command line of `rollout start` or `rollout undo` to the body of its request, and back.
 */
#ifndef CLI_COMMANDS_ROLLOUT_REQUEST_H
#define CLI_COMMANDS_ROLLOUT_REQUEST_H
#include "cli/frame/command.h"

/* EXIT_USAGE if the arguments and flags of `rollout start` contradict each other, else 0. */
int rollout_request_check(struct call *call);

/* A new body. It has only what was given, so that the policy supplies the rest. */
json_t *rollout_request_body(const struct call *call);

/* The command, quoted for a shell, that starts what this dry run has planned. To be freed. */
char *rollout_request_command(const struct call *call, const char *plan);
#endif
