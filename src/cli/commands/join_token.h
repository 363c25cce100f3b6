/* muster join-token: what lets a new agent in. */
#ifndef CLI_COMMANDS_JOIN_TOKEN_H
#define CLI_COMMANDS_JOIN_TOKEN_H
#include "cli/frame/command.h"

extern const struct command join_token_commands[];
#endif
