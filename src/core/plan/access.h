/* Plans that change users, secrets and alarm suppressions. */
#ifndef CORE_PLAN_ACCESS_H
#define CORE_PLAN_ACCESS_H
#include "core/record/change.h"

#define SECRET_BYTES_MAX 65536 /* A longer secret is refused. */

/* Tokens are made by the caller; the core sees only their SHA-256. */
int plan_user_create(const struct core *core, const char *name, const char *role,
                     const char *token_sha256, struct change *change, struct error *err);
int plan_user_delete(const struct core *core, const char *name, struct change *change,
                     struct error *err);

/* Give the user `admin` this token and the admin's role, and create it if need be. */
int plan_admin_reset(const struct core *core, const char *token_sha256, struct change *change,
                     struct error *err);

int plan_secret_set(const struct core *core, const char *name, const char *value,
                    struct change *change, struct error *err);
int plan_secret_delete(const struct core *core, const char *name, struct change *change,
                       struct error *err);

/* Suppress an alarm, given by id or name, or end its suppression. A NULL `entity` means
 * everywhere. */
int plan_alarm_suppress(const struct core *core, const char *alarm, const char *entity,
                        bool suppress, struct change *change, struct error *err);
#endif
