/* Running useradd and its kin on the accounts of the agent's root. Commands are those of
 * package/tool.h. */
#ifndef PROBES_USER_TOOLS_H
#define PROBES_USER_TOOLS_H
#include "probes/file/accounts.h"
#include "probes/package/tool.h"

/* The start of a command for one of these programs. */
json_t *account_tool(const struct fix_context *context, const char *program);

/* End a command with the account's name, run it, and say in words why it failed. */
int account_tool_run(struct fix_context *context, json_t *command, const char *name,
                     struct error *err);

/* Where useradd would put a user's home. The caller frees the path. */
char *account_default_home(struct fix_context *context, const char *name, struct error *err);

/* Set a password's hash, which no other process gets to see. */
int account_set_hash(struct fix_context *context, const char *user, const char *hash,
                     struct error *err);

/* Add a user to each of these groups, or take it out of them, unless that is so already. */
int account_set_memberships(struct fix_context *context, const char *user, json_t *groups,
                            bool is_member, struct error *err);

/* userdel may take the group of the user's name with it. The first of these notes that group in an
 * entry, if there is one, and the second makes it again if it is gone. */
void account_note_namesake(const struct root *root, json_t *entry);
int account_restore_namesake(struct fix_context *context, json_t *entry, struct error *err);
#endif
