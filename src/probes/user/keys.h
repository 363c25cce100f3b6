/* A user's ~/.ssh/authorized_keys. Nothing here follows a link that the user may have planted. */
#ifndef PROBES_USER_KEYS_H
#define PROBES_USER_KEYS_H
#include "probes/file/accounts.h"
#include "probes/frame/probe.h"

/* What checks/user.c describes as `ssh`. */
json_t *user_keys_look(const struct root *root, const struct account *user);

void user_keys_watch(struct watch_list *watches, const struct account *user);

/* Fail, with nothing touched, if something stands in the way of user_keys_write(). */
int user_keys_check_place(const struct root *root, const struct account *user, struct error *err);

/* Make `lines` the whole of the file, and give it and ~/.ssh their owner and modes. What they
 * replace is saved as any other file, and is undone as one. */
int user_keys_write(struct fix_context *context, const struct account *user, json_t *lines,
                    struct error *err);
#endif
