/* muster host: the machines of a subcloud. */
#ifndef CLI_COMMANDS_HOST_H
#define CLI_COMMANDS_HOST_H
#include "cli/frame/command.h"

extern const struct command host_commands[];
#endif
