/* muster audit: look now, instead of at the next interval. */
#ifndef CLI_COMMANDS_AUDIT_H
#define CLI_COMMANDS_AUDIT_H
#include "cli/frame/command.h"

extern const struct command audit_commands[];
#endif
