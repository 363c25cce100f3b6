/* muster patch: the catalogue, with the commands of StarlingX's sw-patch. */
#ifndef CLI_COMMANDS_PATCH_H
#define CLI_COMMANDS_PATCH_H
#include "cli/frame/command.h"

extern const struct command patch_commands[];
#endif
