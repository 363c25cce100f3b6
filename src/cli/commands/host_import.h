/* muster host import: declare the hosts of an Ansible inventory. */
#ifndef CLI_COMMANDS_HOST_IMPORT_H
#define CLI_COMMANDS_HOST_IMPORT_H
#include "cli/frame/command.h"

extern const struct flag host_import_flags[];

int host_import_run(struct call *call);
#endif
