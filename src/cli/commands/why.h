/* muster why: the controller's explanation of a subcloud or a host. */
#ifndef CLI_COMMANDS_WHY_H
#define CLI_COMMANDS_WHY_H
#include "cli/frame/command.h"

extern const struct command why_commands[];
#endif
