/* muster dashboard: a link that signs a browser in. */
#ifndef CLI_COMMANDS_DASHBOARD_H
#define CLI_COMMANDS_DASHBOARD_H
#include "cli/frame/command.h"

extern const struct command dashboard_commands[];
#endif
