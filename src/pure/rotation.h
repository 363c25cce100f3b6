/* When agents' certificates are renewed, and the rules of a CA rotation, which replaces the root
 * that signs them. The adapter keeps the keys. */
#ifndef PURE_ROTATION_H
#define PURE_ROTATION_H
#include "base/rng.h"
#include "core/plan.h"

/* How long a phase may last when the old root is compromised. The next phase then begins
 * regardless, so that a host that does not answer cannot keep a stolen key trusted. */
#define COMPROMISED_PHASE_MAX_MS (5 * MINUTE_MS)

/* The phases of a CA rotation. Each leads to the next, and the last to the first. */
enum rotation_phase {
    ROTATION_IDLE,
    ROTATION_TRUST,   /* The old root signs; hosts learn to trust the new one too. */
    ROTATION_REISSUE, /* The new root signs, and hosts get its certificates. */
    ROTATION_RETIRE,  /* Hosts stop trusting the old root. */
};
#define ROTATION_PHASE_COUNT 4
extern const char *const rotation_phase_names[ROTATION_PHASE_COUNT + 1];

/* The state of a connected agent's credentials. */
struct agent_trust {
    bool renews;        /* The agent's release can take new certificates and roots. */
    bool saved;         /* The agent has saved its credentials to disk. */
    bool trusts_roots;  /* The agent trusts exactly the roots that it should. */
    bool has_signature; /* Its certificate is from the root that signs now. */
};

/* Why a host blocks the present phase, or NULL. `trust` is NULL if the host has no link. */
const char *rotation_blocker(const struct core *core, const struct host *host,
                             const struct agent_trust *trust);

/* Whether a phase is over, when it has lasted `waited_ms` and `blocking` hosts still block it. */
bool rotation_may_advance(bool compromised, size_t blocking, int64_t waited_ms);

/* When to replace a certificate with these dates, if new ones last `lifetime_ms`. */
int64_t rotation_renew_wall_ms(int64_t from_wall_ms, int64_t until_wall_ms, int64_t lifetime_ms,
                               int64_t now_wall_ms, struct rng *rng);

/* Describe the change that begins a phase. `root` names the new one. */
void rotation_describe(struct change *change, enum rotation_phase phase, bool compromised,
                       const char *root);

/* Record that a host's lapsed certificate was replaced, and `why` it had lapsed. */
void rotation_record_return(struct core *core, const struct host *host, const char *why,
                            struct instant now);
#endif
