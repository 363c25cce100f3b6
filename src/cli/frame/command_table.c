#include "cli/frame/command_table.h"

#include <stdlib.h>
#include <string.h>

const struct command *command_at(const struct command_table *table, size_t index)
{
    for (size_t i = 0; i < table->group_count; i++) {
        for (const struct command *command = table->groups[i]; command->name; command++) {
            if (index-- == 0)
                return command;
        }
    }
    return NULL;
}

const struct command *command_find(const struct command_table *table, const char *name)
{
    size_t i = 0;
    while (command_at(table, i) && !text_equal(command_at(table, i)->name, name))
        i++;
    return command_at(table, i);
}

const char *command_verb(const struct command *command, const char *resource)
{
    size_t length = strlen(resource);
    return text_starts_with(command->name, resource) && command->name[length] == ' '
               ? command->name + length + 1
               : NULL;
}

bool command_is_resource(const struct command_table *table, const char *word)
{
    for (size_t i = 0; command_at(table, i); i++) {
        if (command_verb(command_at(table, i), word))
            return true;
    }
    return false;
}

int command_refuse(const struct command_table *table, const char *resource, const char *word,
                   struct error *err)
{
    char **words = xcalloc(1, sizeof(char *));
    size_t count = 0;
    for (size_t i = 0; command_at(table, i); i++) {
        const char *rest =
            resource ? command_verb(command_at(table, i), resource) : command_at(table, i)->name;
        if (!rest)
            continue;
        words = xreallocarray(words, count + 2, sizeof(char *));
        words[count] = xstrndup(rest, strcspn(rest, " "));
        if (count > 0 && text_equal(words[count], words[count - 1]))
            free(words[count]);
        else
            count++;
        words[count] = NULL;
    }
    error_unknown_word(err, "command", word, (const char *const *)words);
    while (count > 0)
        free(words[--count]);
    free(words);
    return -1;
}
