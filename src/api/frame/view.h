/* How the parts of the fleet that several resources show look in JSON. Each result is new. */
#ifndef API_FRAME_VIEW_H
#define API_FRAME_VIEW_H
#include "core/core.h"

/* The words for false and for true, then NULL. */
extern const char *const online_names[], *const locked_names[];

/* {NAME: count} for each of the NULL-terminated names. */
json_t *view_counts(const char *const *names, const size_t *counts);

json_t *view_labels(json_t *labels); /* An empty object for NULL. */

/* The entry's name under `name_key`, and those of its keys that are in the NULL-terminated list.
 * So neither a secret nor a hash can reach a reply by being added to a record. */
json_t *view_entry(const struct entry *entry, const char *name_key, const char *const *keys);

/* `status`, `reason`, `host`, `observed_at` and `last_known`. */
json_t *view_audit(const struct audit *audit, const struct explanation *explanation);

json_t *view_host(const struct core *core, const struct host *host, bool for_admin);

/* The roll-up of one host's audits. */
enum status host_sync(const struct host *host);

/* One word for all that is known of a subcloud: the first of these that holds. */
enum subcloud_state {
    STATE_OFFLINE,
    STATE_HOST_TROUBLE, /* A host is degraded or failed. */
    STATE_OUT_OF_SYNC,
    STATE_UNKNOWN,
    STATE_IN_SYNC,
    STATE_UNMANAGED, /* This one goes before all the others. */
};
extern const char *const subcloud_state_names[];
enum subcloud_state subcloud_state(const struct subcloud *subcloud);
#endif
