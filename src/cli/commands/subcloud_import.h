/* muster subcloud import: the subclouds that dcmanager lists. */
#ifndef CLI_COMMANDS_SUBCLOUD_IMPORT_H
#define CLI_COMMANDS_SUBCLOUD_IMPORT_H
#include "cli/frame/command.h"

extern const struct flag subcloud_import_flags[];
int subcloud_import_run(struct call *call);
#endif
