/* Creating a user, and the undo of that. Its entry has:
 *   name, created  the user's name, twice, so that saved_step_find() can tell who is new
 *   home           as in /etc/passwd
 *   namesake_gid   see tools.h
 *   uid, gid       once useradd has ended
 *   stock          then too: what it has made of the home (home.h) */
#ifndef PROBES_USER_CREATE_H
#define PROBES_USER_CREATE_H
#include "probes/frame/probe.h"

/* Make the account and its home, but add it to no further group. */
int user_create(struct fix_context *context, json_t *input, struct error *err);

undo_action user_create_undo_check, user_create_undo;
#endif
