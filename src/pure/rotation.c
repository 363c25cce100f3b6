#include "pure/rotation.h"

#include <stdlib.h>

#include "core/core.h"
#include "core/link.h"

/* A certificate is renewed at a random point between these shares of its life, which spreads a
 * fleet's renewals out. The check dc-cert calls it overdue only well after the second. */
#define RENEW_FROM_PERCENT 50
#define RENEW_BY_PERCENT 65

const char *const rotation_phase_names[] = {"idle", "trust", "reissue", "retire", NULL};

const char *rotation_blocker(const struct core *core, const struct host *host,
                             const struct agent_trust *trust)
{
    /* Just after a start nobody is connected, and every phase would pass unheard. */
    if (!trust)
        return link_is_awaited(core, host)
                   ? "the controller has just started or stalled, and gives it time to reconnect"
                   : NULL;
    if (!trust->renews)
        return "its agent is too old to change roots; upgrade it";
    if (!trust->saved)
        return "its agent cannot save what it was sent; see its check dc-cert";
    if (!trust->has_signature)
        return "it has yet to confirm its new certificate";
    return trust->trusts_roots ? NULL : "it has yet to confirm which roots it trusts";
}

bool rotation_may_advance(bool compromised, size_t blocking, int64_t waited_ms)
{
    return blocking == 0 || (compromised && waited_ms >= COMPROMISED_PHASE_MAX_MS);
}

int64_t rotation_renew_wall_ms(int64_t from_wall_ms, int64_t until_wall_ms, int64_t lifetime_ms,
                               int64_t now_wall_ms, struct rng *rng)
{
    /* Renew at once if the lifetime has been shortened since the signing, or our clock set back. */
    int64_t life_ms = until_wall_ms - from_wall_ms;
    if (life_ms > lifetime_ms + SECOND_MS || from_wall_ms > now_wall_ms)
        return now_wall_ms;
    return from_wall_ms +
           rng_between(rng, life_ms * RENEW_FROM_PERCENT / 100, life_ms * RENEW_BY_PERCENT / 100);
}

void rotation_describe(struct change *change, enum rotation_phase phase, bool compromised,
                       const char *root)
{
    static const struct {
        const char *type, *what;
    } steps[ROTATION_PHASE_COUNT] = {
        [ROTATION_TRUST] = {"ca-rotation-started", "hosts are told to trust it too"},
        [ROTATION_REISSUE] = {"ca-reissuing", "it now signs, and the old root's key is destroyed"},
        [ROTATION_RETIRE] = {"ca-retiring", "hosts are told to trust it alone"},
        [ROTATION_IDLE] = {"ca-rotated", "the rotation is complete"},
    };
    change_describe(change, steps[phase].type, CONTROLLER_ENTITY, "\"%s\" replaces %s root: %s",
                    root, compromised ? "a compromised" : "the old", steps[phase].what);
}

void rotation_record_return(struct core *core, const struct host *host, const char *why,
                            struct instant now)
{
    char *entity = fleet_entity(host->subcloud, host);
    char *message = xasprintf("%s/%s was given a new certificate for its registered key: %s",
                              host->subcloud->name, host->name, why);
    core_record_event(core, "certificate-recovered", entity, message, now);
    free(message);
    free(entity);
}
