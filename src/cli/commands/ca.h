/* muster ca: the root that agents and HTTPS clients trust. */
#ifndef CLI_COMMANDS_CA_H
#define CLI_COMMANDS_CA_H
#include "cli/frame/command.h"

extern const struct command ca_commands[];
#endif
