/* When agents' certificates are renewed, and how the root that signs them is replaced. The keys are
 * the adapter's; the rules are here. */
#ifndef PURE_ROTATION_H
#define PURE_ROTATION_H
#include "base/rng.h"
#include "core/plan.h"

/* While a stolen key is trusted, a host that does not answer must not keep it so. */
#define COMPROMISED_PHASE_MAX_MS (5 * MINUTE_MS)

/* Each leads to the next, and the last to the first. */
enum rotation_phase {
    ROTATION_IDLE,
    ROTATION_TRUST,   /* The old root signs; hosts learn to trust the new one too. */
    ROTATION_REISSUE, /* The new root signs, and hosts get its certificates. */
    ROTATION_RETIRE,  /* Hosts stop trusting the old root. */
};
#define ROTATION_PHASE_COUNT 4
extern const char *const rotation_phase_names[ROTATION_PHASE_COUNT + 1];

/* What the agent at the end of a link holds. */
struct holding {
    bool renews;        /* It is of a release that can. */
    bool saved;         /* It would hold the same after a restart. */
    bool trusts_roots;  /* Just those that it should. */
    bool has_signature; /* Of the root that signs now, on its certificate. */
};

/* Why a host holds up the present phase, or NULL. `holding` is NULL if it has no link. */
const char *rotation_blocker(const struct core *core, const struct host *host,
                             const struct holding *holding);

/* Whether a phase that has lasted `waited_ms`, and that so many hosts hold up, is over. */
bool rotation_may_advance(bool compromised, size_t holders, int64_t waited_ms);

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
