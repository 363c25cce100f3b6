/* Deleting a user, and the undo of that. Its entry has:
 *   name, deleted   the user's name, and true
 *   copy            a file of the step, with the user's lines of /etc/passwd and /etc/shadow. The
 *                   hash is kept there and not in the entry, since an entry outlives its undo
 *   uid_holders     the users that had its uid, as keys
 *   groups          those that listed the user as a member
 *   namesake_gid    see tools.h
 *   subuid, subgid  the user's ranges of subordinate ids, each as "FIRST-LAST" */
#ifndef PROBES_USER_DELETE_H
#define PROBES_USER_DELETE_H
#include "probes/frame/probe.h"

/* The home stays. */
int user_delete(struct fix_context *context, const char *name, struct error *err);

undo_action user_delete_undo_check, user_delete_undo;
#endif
