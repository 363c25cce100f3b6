/* Reads a file's owner as chown takes it: USER, USER:GROUP, USER: or :GROUP. */
#ifndef CHECKS_VALUES_OWNER_H
#define CHECKS_VALUES_OWNER_H
#include <stdint.h>

#include "base/error.h"

/* Linux's LOGIN_NAME_MAX. A longer name of a user or group is refused. */
#define ACCOUNT_BYTES_MAX 256

/* Each is a name or a number, or empty for one that is left as it is. */
struct owner {
    char user[ACCOUNT_BYTES_MAX + 1];
    char group[ACCOUNT_BYTES_MAX + 1];
    bool login_group; /* "USER:" asks for the group that the user logs in with. */
};

int owner_parse(const char *text, struct owner *owner, struct error *err);

/* Read a lone user again as USER.GROUP, as chown does if it is nobody's name. Returns whether it
 * can be read so. */
bool owner_split_at_dot(struct owner *owner);

/* The id that "1000" or "+1000" gives, or -1. */
int64_t account_number(const char *account);
#endif
