/* muster check: the checks that the controller has, and how the fleet stands on each. */
#ifndef CLI_COMMANDS_CHECK_H
#define CLI_COMMANDS_CHECK_H
#include "cli/frame/command.h"

extern const struct command check_commands[];
#endif
