/* Every change that can be asked for. A plan checks the request against the present state and
 * writes the records for it; call one from a `struct write`. Plans change nothing themselves. */
#ifndef CORE_PLAN_H
#define CORE_PLAN_H
#include "core/fleet_file.h"
#include "core/writer.h"

#define HOSTS_PER_SUBCLOUD_MAX 10000
#define ENTRIES_MAX 10000 /* Of users, of secrets and of join tokens. */
#define SECRET_BYTES_MAX 65536
#define APPLY_LISTED_MAX 1000

/* Apply a fleet file. *report, which the caller owns on success, is
 *   {"created": N, "changed": N, "deleted": N, "unchanged": N,
 *    "changes": [{"section", "name", "action": "create"|"change"|"delete", "keys": [changed]}],
 *    "kept": [names of subclouds that pruning spared because they have joined hosts]}
 * with at most APPLY_LISTED_MAX in each list. */
int plan_apply(const struct core *core, const struct fleet_file *file, bool prune,
               struct change *change, json_t **report, struct error *err);

/* `written` has a subcloud's keys from the fleet file. */
int plan_subcloud_add(const struct core *core, const char *name, json_t *written,
                      struct change *change, struct error *err);

/* `patch` is an RFC 7396 merge patch: null removes a key or a label. */
int plan_subcloud_update(const struct core *core, const char *name, json_t *patch,
                         struct change *change, struct error *err);
int plan_subcloud_delete(const struct core *core, const char *name, struct change *change,
                         struct error *err);

/* A merge patch of `address`, `labels` and `admin` ("locked" or "unlocked"). */
int plan_host_update(const struct core *core, const char *subcloud, const char *name, json_t *patch,
                     struct change *change, struct error *err);
int plan_host_delete(const struct core *core, const char *subcloud, const char *name,
                     struct change *change, struct error *err);

/* Declare hosts ahead of their agents: {NAME: {address, labels}}. The subcloud is created if need
 * be. A host that exists keeps its identity, and its labels that are not named. Spellings of one
 * name are one host (host_spelling.h). *report is as for plan_apply(), with the section "hosts". */
int plan_hosts_declare(const struct core *core, const char *subcloud, json_t *hosts,
                       struct change *change, json_t **report, struct error *err);

/* Tokens are made by the caller; the core sees only their SHA-256. */
int plan_user_create(const struct core *core, const char *name, const char *role,
                     const char *token_sha256, struct change *change, struct error *err);
int plan_user_delete(const struct core *core, const char *name, struct change *change,
                     struct error *err);

/* Give the user `admin` this token and the admin's role, and create it if need be. */
int plan_admin_reset(const struct core *core, const char *token_sha256, struct change *change,
                     struct error *err);

/* The user whose token has this hash, or NULL. */
const struct entry *user_authenticate(const struct fleet *fleet, const char *token_sha256);

int plan_secret_set(const struct core *core, const char *name, const char *value,
                    struct change *change, struct error *err);
int plan_secret_delete(const struct core *core, const char *name, struct change *change,
                       struct error *err);

/* Suppress an alarm, given by id or name, everywhere or (if not NULL) for one entity; or undo it.
 */
int plan_alarm_suppress(const struct core *core, const char *alarm, const char *entity,
                        bool suppress, struct change *change, struct error *err);

/* A join token's id is the start of its secret's hash. `written` has `subcloud` or `group`, and
 * optionally `uses` and `ttl`. */
#define JOIN_TOKEN_ID_LENGTH 12
int plan_join_token_create(const struct core *core, const char *secret_sha256, json_t *written,
                           struct change *change, struct error *err);
int plan_join_token_revoke(const struct core *core, const char *id, struct change *change,
                           struct error *err);

struct join {
    const char *secret_sha256;
    const char *subcloud; /* As the agent names it, or NULL. */
    const char *host;
    const char *key; /* SHA-256 of its public key. */
};

/* Register an agent's key, and give the name of its subcloud, which the caller frees. Repeating a
 * join that succeeded changes nothing and succeeds, so an agent may crash before it has saved the
 * answer. */
int plan_join(const struct core *core, const struct join *join, struct change *change,
              char **subcloud, struct error *err);

/* Tests that several plans share. `old` may be NULL, as may subcloud_check_room()'s `subcloud`. */
int subcloud_check_access(const struct subcloud *subcloud, json_t *spec, struct error *err);
int subcloud_check_timezone(const struct core *core, const struct subcloud *old, json_t *spec,
                            struct error *err);
int subcloud_check_room(const struct subcloud *subcloud, size_t added, struct error *err);
int entries_check_room(const struct index *entries, const char *what, struct error *err);
#endif
