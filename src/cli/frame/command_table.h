/* Looking commands up in a table of them. The table itself is in cli/commands.c. */
#ifndef CLI_FRAME_COMMAND_TABLE_H
#define CLI_FRAME_COMMAND_TABLE_H
#include "cli/frame/command.h"

struct command_table {
    const struct command *const *groups; /* Each is one file's commands, in the order of help. */
    size_t group_count;
};

/* The command at this place in the order of help, or NULL past the last. */
const struct command *command_at(const struct command_table *table, size_t index);

/* The command with this full name, or NULL. */
const struct command *command_find(const struct command_table *table, const char *name);

/* The verb of a command of this resource; NULL for any other command. */
const char *command_verb(const struct command *command, const char *resource);

/* Whether `word` starts commands of two words. */
bool command_is_resource(const struct command_table *table, const char *word);

/* Fail with the nearest thing that may follow `resource`, which is NULL for the first word. */
int command_refuse(const struct command_table *table, const char *resource, const char *word,
                   struct error *err);
#endif
