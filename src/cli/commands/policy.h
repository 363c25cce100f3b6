/* muster policy: the named ways to roll out that a fleet file has declared. */
#ifndef CLI_COMMANDS_POLICY_H
#define CLI_COMMANDS_POLICY_H
#include "cli/frame/command.h"

extern const struct command policy_commands[];
#endif
