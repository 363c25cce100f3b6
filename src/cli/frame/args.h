/* Reading the command line. Flags may stand anywhere after the command, and the common ones before
 * it too. */
#ifndef CLI_FRAME_ARGS_H
#define CLI_FRAME_ARGS_H
#include "cli/frame/command_table.h"

extern const struct flag common_flags[];

/* A row for the commands that take it. As with sw-patch, it may also come before the command. */
#define REGION_FLAG_NAME "os-region-name"
#define REGION_FLAG                                                                                \
    {                                                                                              \
        REGION_FLAG_NAME, "SystemController", .help = "changes nothing; accepted as sw-patch does" \
    }

/* Fill in the call's command, arguments and flags; the word `help` counts as --help. If the line
 * stops short of a whole command, call->command stays NULL. *resource is the first of a command's
 * two words, or NULL. What was found is kept on failure. `argv` ends with NULL. */
int args_parse(const struct command_table *table, char **argv, struct call *call,
               const char **resource);
#endif
