/* Making, changing and removing subclouds and hosts, and keeping their audits in step with the
 * checks that select them. Only apply.c calls these. */
#ifndef CORE_SITE_H
#define CORE_SITE_H
#include "core/fleet.h"

void site_put(struct core *core, const char *name, struct group *group, json_t *spec);
void site_delete(struct core *core, struct subcloud *subcloud);

void site_put_host(struct core *core, struct subcloud *subcloud, const char *name, json_t *spec);
void site_delete_host(struct core *core, struct host *host);

/* After a change of that check, or of the subcloud's group. */
void site_follow_check(struct core *core, struct subcloud *subcloud, struct check *check);
void site_follow_group(struct core *core, struct subcloud *subcloud);

/* Try again, at once, every audit that uses this secret. */
void sites_follow_secret(struct core *core, const char *secret, bool changed);
#endif
