/* muster alarm: what is wrong now. */
#ifndef CLI_COMMANDS_ALARM_H
#define CLI_COMMANDS_ALARM_H
#include "cli/frame/command.h"

extern const struct command alarm_commands[];
#endif
