/* muster subcloud: the subclouds of the fleet. */
#ifndef CLI_COMMANDS_SUBCLOUD_H
#define CLI_COMMANDS_SUBCLOUD_H
#include "cli/frame/command.h"

extern const struct command subcloud_commands[];
#endif
