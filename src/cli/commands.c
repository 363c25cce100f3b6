#include "cli/commands.h"

#include <stdlib.h>
#include <string.h>

static const struct command *const tables[] = {
    status_commands,     why_commands,   dashboard_commands, apply_commands,  export_commands,
    audit_commands,      wait_commands,  subcloud_commands,  host_commands,   cert_commands,
    ca_commands,         alarm_commands, event_commands,     patch_commands,  rollout_commands,
    join_token_commands, user_commands,  secret_commands,    backup_commands,
};

const struct command *command_at(size_t index)
{
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        for (const struct command *command = tables[i]; command->name; command++) {
            if (index-- == 0)
                return command;
        }
    }
    return NULL;
}

const struct command *command_find(const char *name)
{
    size_t i = 0;
    while (command_at(i) && !text_equal(command_at(i)->name, name))
        i++;
    return command_at(i);
}

const char *command_verb(const struct command *command, const char *resource)
{
    size_t length = strlen(resource);
    return text_starts_with(command->name, resource) && command->name[length] == ' '
               ? command->name + length + 1
               : NULL;
}

bool command_is_resource(const char *word)
{
    for (size_t i = 0; command_at(i); i++) {
        if (command_verb(command_at(i), word))
            return true;
    }
    return false;
}

int command_refuse(const char *resource, const char *word, struct error *err)
{
    char **words = xcalloc(1, sizeof(char *));
    size_t count = 0;
    for (size_t i = 0; command_at(i); i++) {
        const char *rest = resource ? command_verb(command_at(i), resource) : command_at(i)->name;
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
