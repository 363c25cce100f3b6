/* Making, changing and removing subclouds and hosts, and keeping their audits in step with the
 * checks that select them. */
#ifndef CORE_APPLY_TARGETS_H
#define CORE_APPLY_TARGETS_H
#include "core/model/fleet.h"

void subcloud_put(struct core *core, const char *name, struct group *group, json_t *spec);
void subcloud_delete(struct core *core, struct subcloud *subcloud);

void host_put(struct core *core, struct subcloud *subcloud, const char *name, json_t *spec);
void host_delete(struct core *core, struct host *host);

/* After a change of that check, or of the subcloud's group. */
void subcloud_follow_check(struct core *core, struct subcloud *subcloud, struct check *check);
void subcloud_follow_group(struct core *core, struct subcloud *subcloud);

/* Try again, at once, every audit that uses this secret. */
void subclouds_follow_secret(struct core *core, const char *secret, bool changed);
#endif
