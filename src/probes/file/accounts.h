/* The host's users and groups. Under a root that has /etc/passwd and /etc/group, those alone count;
 * otherwise the system is asked, which may know a directory too. */
#ifndef PROBES_FILE_ACCOUNTS_H
#define PROBES_FILE_ACCOUNTS_H
#include "probes/fs/attributes.h"
#include "probes/fs/root.h"

/* Add what checks/file.c says of a file's owner to its facts. */
void accounts_describe(json_t *facts, const struct root *root, uid_t uid, gid_t gid);

/* Set the ids that chown would for this text. */
int accounts_find_owner(const struct root *root, const char *text, struct attributes *wanted,
                        struct error *err);
#endif
