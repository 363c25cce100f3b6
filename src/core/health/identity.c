#include "core/health/identity.h"

#include <stdlib.h>

#include "core/health/clock_vote.h"
#include "core/model/event_recorder.h"

/* A restarted agent never comes back under its old instance. A displaced clone does. */
static bool is_displaced_clone(const struct identity *identity, const struct hello *hello)
{
    if (!hello->instance || text_equal(hello->instance, identity->instance))
        return false;
    return text_equal(hello->instance, identity->displaced_instance);
}

static void note_duplicate(struct core *core, struct identity *identity, const struct hello *hello)
{
    free(identity->duplicate);
    identity->duplicate = xasprintf(
        "two agents use this host's key: one at %s (instance %s) and one at %s (instance %s)",
        identity->peer, identity->instance, hello->peer, hello->instance);
    identity->duplicate_ends_ms = core_awake_ms(core) + DUPLICATE_QUIET_MS;
}

static void note_boot(struct core *core, struct host *host, const char *boot_id)
{
    struct identity *identity = &host->health.identity;
    if (!boot_id)
        return;
    if (identity->boot_id && !identity->duplicate && !text_equal(identity->boot_id, boot_id)) {
        char *entity = fleet_entity(host->subcloud, host);
        event_record(core, "host-rebooted", entity, "%s/%s has rebooted: its boot id is now %s",
                     host->subcloud->name, host->name, boot_id);
        free(entity);
    }
    xstrset(&identity->boot_id, boot_id);
}

int identity_admit(struct core *core, struct host *host, const struct hello *hello,
                   struct error *err)
{
    struct identity *identity = &host->health.identity;
    bool another = identity->instance && !text_equal(hello->instance, identity->instance);
    /* While two agents share the key, the one with the link keeps it: taking turns would never
     * end. */
    if (is_displaced_clone(identity, hello) || (another && identity->duplicate && host->link)) {
        note_duplicate(core, identity, hello);
        if (host->link)
            return error_as(
                err, ERROR_CONFLICT,
                "another agent, at %s, is connected as %s/%s with the same key; if this "
                "machine is a clone, empty its state folder and join it anew",
                identity->peer, host->subcloud->name, host->name);
    }
    if (another)
        xstrset(&identity->displaced_instance, identity->instance);
    xstrset(&identity->instance, hello->instance);
    xstrset(&identity->peer, hello->peer);
    note_boot(core, host, hello->boot_id);
    return 0;
}

int64_t identity_assess(struct core *core, struct host *host)
{
    struct identity *identity = &host->health.identity;
    if (host->link && identity->knows_clock && wall_clock_is_trusted(core)) {
        int64_t skew_ms = wall_clock_skew_ms(core, host);
        int64_t limit_ms = identity->skew_ms ? SKEW_MAX_MS / 2 : SKEW_MAX_MS;
        identity->skew_ms = llabs(skew_ms) > limit_ms ? skew_ms : 0;
    }
    if (identity->duplicate && core_awake_ms(core) >= identity->duplicate_ends_ms)
        xstrset(&identity->duplicate, NULL);
    return identity->duplicate ? identity->duplicate_ends_ms : NEVER;
}

void identity_fini(struct identity *identity)
{
    free(identity->boot_id);
    free(identity->instance);
    free(identity->peer);
    free(identity->displaced_instance);
    free(identity->duplicate);
}
