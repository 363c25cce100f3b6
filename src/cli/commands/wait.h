/* muster wait: block until the subclouds are online, or in sync. */
#ifndef CLI_COMMANDS_WAIT_H
#define CLI_COMMANDS_WAIT_H
#include "cli/frame/command.h"

extern const struct command wait_commands[];
#endif
