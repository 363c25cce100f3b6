/* muster rollout: fix checks at a pace. */
#ifndef CLI_COMMANDS_ROLLOUT_H
#define CLI_COMMANDS_ROLLOUT_H
#include "cli/frame/command.h"

extern const struct command rollout_commands[];
#endif
