/* The fix of the kind `user`, and its undo. It creates, changes or deletes the account, and then
 * writes its keys. */
#ifndef PROBES_USER_FIX_H
#define PROBES_USER_FIX_H
#include "probes/frame/probe.h"

int user_fix(struct fix_context *context, json_t *input, struct error *err);
undo_action user_undo_check, user_undo_restore;
#endif
