/* muster history, history show and revert. */
#ifndef CLI_COMMANDS_HISTORY_H
#define CLI_COMMANDS_HISTORY_H
#include "cli/frame/command.h"

extern const struct command history_commands[];
#endif
