/* muster diff: a host's real files against the desired ones. */
#ifndef CLI_COMMANDS_DIFF_H
#define CLI_COMMANDS_DIFF_H
#include "cli/frame/command.h"

extern const struct command diff_commands[];
#endif
