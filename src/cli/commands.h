/* Every command of `muster`. To add one, give it a file in commands/ and list it in commands.c. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H
#include "cli/frame/command_table.h"

extern const struct command_table muster_commands;
#endif
