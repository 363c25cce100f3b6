/* muster status: the fleet in counts. */
#ifndef CLI_COMMANDS_STATUS_H
#define CLI_COMMANDS_STATUS_H
#include "cli/frame/command.h"

extern const struct command status_commands[];
#endif
