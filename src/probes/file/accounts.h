/* The host's users and groups. Under a root that has /etc/passwd and /etc/group, those alone count;
 * otherwise the system is asked, which may know a directory too. */
#ifndef PROBES_FILE_ACCOUNTS_H
#define PROBES_FILE_ACCOUNTS_H
#include "probes/frame/probe.h"
#include "probes/fs/attributes.h"

#define USERS_FILE "/etc/passwd"
#define GROUPS_FILE "/etc/group"

enum account_type { ACCOUNT_USER, ACCOUNT_GROUP };

/* A user or a group. With no `name` there is no such account. Its texts last until the next call of
 * any function here. */
struct account {
    const char *name;
    id_t id;
    gid_t gid;                /* For a user, the login group. */
    const char *home, *shell; /* Only for a user. */
    bool has_members;         /* Only for a group. */
};

/* Find an account by `name` or, if that is NULL, by `id`. */
struct account accounts_look_up(const struct root *root, enum account_type type, const char *name,
                                id_t id);

/* Fail unless the root has both files. Without them, the machine's accounts would pass for its. */
int accounts_require_tables(const struct root *root, struct error *err);

/* Whether the account is in the root's own file, and so does not come from a directory. */
bool accounts_is_local(const struct root *root, enum account_type type, const char *name);

/* The names that the host's own table has for an id, with their login groups; NULL if there is no
 * table. */
json_t *accounts_local_names(const struct root *root, enum account_type type, id_t id);

/* The names of all of a user's groups; and of those whose line in /etc/group lists the user. */
json_t *accounts_groups(const struct root *root, const char *user, gid_t login_gid);
json_t *accounts_local_memberships(const struct root *root, const char *user);

/* Add what checks/file.c says of a file's owner to its facts. */
void accounts_describe(json_t *facts, const struct probe_context *context, uid_t uid, gid_t gid);

/* Watch the files that accounts come from. */
void accounts_watch(struct watch_list *watches);

/* Set the ids that chown would for this text. */
int accounts_find_owner(const struct root *root, const char *text, struct attributes *wanted,
                        struct error *err);
#endif
