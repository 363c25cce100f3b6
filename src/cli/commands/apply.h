/* muster apply: make fleet files the declared state. */
#ifndef CLI_COMMANDS_APPLY_H
#define CLI_COMMANDS_APPLY_H
#include "cli/frame/command.h"

extern const struct command apply_commands[];
#endif
