/* Tests that several plans share. Each fails with an error for the operator. */
#ifndef CORE_PLAN_GUARDS_H
#define CORE_PLAN_GUARDS_H
#include "core/model/fleet.h"

#define HOSTS_PER_SUBCLOUD_MAX 10000
#define ENTRIES_MAX 10000 /* Of users, of secrets and of join tokens. */

/* `old` may be NULL, as may subcloud_check_room()'s `subcloud`. */
int subcloud_check_access(const struct subcloud *subcloud, json_t *spec, struct error *err);
int subcloud_check_timezone(const struct core *core, const struct subcloud *old, json_t *spec,
                            struct error *err);
int subcloud_check_room(const struct subcloud *subcloud, size_t added, struct error *err);
int entries_check_room(const struct index *entries, const char *what, struct error *err);
#endif
