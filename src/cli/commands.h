/* Every command. To add a resource, declare its table here and list it in commands.c. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H
#include "cli/frame/command.h"

extern const struct command dashboard_commands[];
extern const struct command status_commands[];
extern const struct command why_commands[];
extern const struct command apply_commands[];
extern const struct command export_commands[];
extern const struct command audit_commands[];
extern const struct command wait_commands[];
extern const struct command subcloud_commands[];
extern const struct command host_commands[];
extern const struct command cert_commands[];
extern const struct command alarm_commands[];
extern const struct command event_commands[];
extern const struct command rollout_commands[];
extern const struct command patch_commands[];
extern const struct command join_token_commands[];
extern const struct command ca_commands[];
extern const struct command user_commands[];
extern const struct command secret_commands[];
extern const struct command backup_commands[];

/* The command at this place in the order of help, or NULL past the last. */
const struct command *command_at(size_t index);

/* By its full name, or NULL. */
const struct command *command_find(const char *name);

/* The verb of a command of this resource; NULL for any other command. */
const char *command_verb(const struct command *command, const char *resource);

/* Whether `word` starts commands of two words. */
bool command_is_resource(const char *word);

/* Fail with the nearest thing that may follow `resource`, which is NULL for the first word. */
int command_refuse(const char *resource, const char *word, struct error *err);
#endif
