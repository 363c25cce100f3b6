/* What the kind `user` shares with its fix. */
#ifndef CHECKS_USER_H
#define CHECKS_USER_H
#include "base/json.h"

/* Fail unless the fixer's input is well formed, with each name and path safe as an argument and in
 * /etc/passwd. */
int user_spec_check(json_t *spec, struct error *err);
#endif
