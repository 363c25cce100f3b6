/* muster backup: fetch one, and give it its name only once it is known to be whole. */
#ifndef CLI_COMMANDS_BACKUP_H
#define CLI_COMMANDS_BACKUP_H
#include "cli/frame/command.h"

extern const struct command backup_commands[];
#endif
