/* muster event: what has happened. */
#ifndef CLI_COMMANDS_EVENT_H
#define CLI_COMMANDS_EVENT_H
#include "cli/frame/command.h"

extern const struct command event_commands[];
#endif
