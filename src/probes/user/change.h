/* Changing the shell and the groups of a user, and the undo of that. Its entry has:
 *   name, uid             the user
 *   joined                the groups that it is added to
 *   old_shell, new_shell  if that changes */
#ifndef PROBES_USER_CHANGE_H
#define PROBES_USER_CHANGE_H
#include "probes/frame/probe.h"

/* The user must exist. This does nothing if all is as the input asks. */
int user_change(struct fix_context *context, json_t *input, struct error *err);

undo_action user_change_undo_check, user_change_undo;
#endif
