/* Making, changing and removing subclouds and hosts, and keeping their audits in step with the
 * checks that select them. */
#ifndef CORE_APPLY_TARGETS_H
#define CORE_APPLY_TARGETS_H
#include "core/model/fleet.h"

/* Add a subcloud, or give it a new spec. It keeps a reference to `spec`. Its hosts follow in the
 * sweep (apply.h). */
void subcloud_put(struct core *core, const char *name, struct group *group, json_t *spec);

/* Free a subcloud with its hosts, audits and alarms. */
void subcloud_delete(struct core *core, struct subcloud *subcloud);

/* The same for a host. Deleting it drops its link. */
void host_put(struct core *core, struct subcloud *subcloud, const char *name, json_t *spec);
void host_delete(struct core *core, struct host *host);

/* Bring a target into line with a check that has changed, or a subcloud with its group's settings.
 * The work is added to the sweep's `visits`. */
void target_follow_check(struct core *core, struct target *target, struct check *check);
void target_follow_all_checks(struct core *core, struct target *target);
void subcloud_follow_group(struct core *core, struct subcloud *subcloud);

/* Try again, at once, every audit that uses this secret. `changed` is false if the secret was set
 * to the text that it had. */
void subclouds_follow_secret(struct core *core, const char *secret, bool changed);
#endif
