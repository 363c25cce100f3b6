/* Conditions that several plans share. Each function fails with an error for the operator. */
#ifndef CORE_PLAN_GUARDS_H
#define CORE_PLAN_GUARDS_H
#include "core/model/fleet.h"

#define HOSTS_PER_SUBCLOUD_MAX 10000
#define ENTRIES_MAX 10000 /* Of users, of secrets, of join tokens and of suppressions. */

/* Refuse a new spec that would take agent access from a subcloud with joined hosts. */
int subcloud_check_access(const struct subcloud *subcloud, json_t *spec, struct error *err);

/* Refuse a spec with a timezone that the controller does not know. `old` is NULL for a new
 * subcloud. */
int subcloud_check_timezone(const struct core *core, const struct subcloud *old, json_t *spec,
                            struct error *err);

/* Refuse `added` more hosts if they are too many, or the subcloud takes no agents. `subcloud` is
 * NULL for a new one. */
int subcloud_check_room(const struct subcloud *subcloud, size_t added, struct error *err);

/* Refuse one more entry if there are ENTRIES_MAX. `what` names one, as "user". */
int entries_check_room(const struct index *entries, const char *what, struct error *err);
#endif
