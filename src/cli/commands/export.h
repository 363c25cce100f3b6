/* muster export: the declared state, as a fleet file. */
#ifndef CLI_COMMANDS_EXPORT_H
#define CLI_COMMANDS_EXPORT_H
#include "cli/frame/command.h"

extern const struct command export_commands[];
#endif
