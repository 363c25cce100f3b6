/* Plans for join tokens, and for the joins that spend them. */
#ifndef CORE_PLAN_JOIN_H
#define CORE_PLAN_JOIN_H
#include "core/record/change.h"

#define JOIN_TOKEN_ID_LENGTH 12 /* A join token's id is the start of its secret's hash. */

/* `written` has `subcloud` or `group`, and optionally `uses` and `ttl`. */
int plan_join_token_create(const struct core *core, const char *secret_sha256, json_t *written,
                           struct change *change, struct error *err);
int plan_join_token_revoke(const struct core *core, const char *id, struct change *change,
                           struct error *err);

/* An agent's request to join. */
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
#endif
