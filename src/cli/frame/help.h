/* Help, made from the tables of commands. */
#ifndef CLI_FRAME_HELP_H
#define CLI_FRAME_HELP_H
#include <stdio.h>

#include "cli/frame/command_table.h"

/* List the commands of one resource, or all of them for NULL. */
void help_overview(FILE *out, const struct command_table *table, const char *resource);

void help_command(FILE *out, const struct command *command);

/* One line, with the synopsis. */
void help_usage(FILE *out, const struct command *command);

/* The command with its arguments and the flags that it needs. */
void help_add_synopsis(struct buf *out, const struct command *command);

/* The flag's long form, with its value. */
void help_add_flag(struct buf *out, const struct flag *flag);
#endif
