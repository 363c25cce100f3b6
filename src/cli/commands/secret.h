/* muster secret: credentials that go into the controller and never come out. */
#ifndef CLI_COMMANDS_SECRET_H
#define CLI_COMMANDS_SECRET_H
#include "cli/frame/command.h"

extern const struct command secret_commands[];
#endif
