/* muster user: who may use the API. */
#ifndef CLI_COMMANDS_USER_H
#define CLI_COMMANDS_USER_H
#include "cli/frame/command.h"

extern const struct command user_commands[];
#endif
