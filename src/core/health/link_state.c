#include "core/health/link_state.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash_spread.h"
#include "core/audit/schedule.h"
#include "core/health/clock_vote.h"
#include "core/health/heartbeat.h"
#include "core/health/identity.h"
#include "core/health/link_history.h"
#include "core/health/pulse.h"
#include "core/model/dirty.h"
#include "core/model/folded_log.h"
#include "core/model/state.h"

/* However short its group's heartbeat, a link is not given up sooner than this. */
#define LINK_TIMEOUT_MIN_MS (3 * SECOND_MS)

#define DIAL_PATIENCE_MS (5 * SECOND_MS) /* Half of what an agent gives a dial. */
#define ECHO_TRAVEL_MS 500               /* Allowed for an echo's way there and back. */
#define HELLO_TEXT_BYTES_MAX 80 /* The agent chooses these texts, so longer ones are cut short. */

static int64_t timeout_ms(const struct group *group)
{
    const struct heartbeat_spec *spec = &group->spec.heartbeat;
    return max_ms(spec->fail_after * spec->period_ms, LINK_TIMEOUT_MIN_MS);
}

int64_t link_longest_timeout_ms(const struct core *core)
{
    int64_t longest_ms = 0;
    INDEX_FOREACH(const struct group, group, &core->fleet.groups)
        longest_ms = max_ms(longest_ms, timeout_ms(group));
    return longest_ms;
}

/* An agent asks for an echo with its first pulse after half the timeout, and waits for the rest of
 * it, but at least a quarter. */
int64_t link_shortest_patience_ms(const struct core *core)
{
    int64_t shortest_ms = DIAL_PATIENCE_MS;
    INDEX_FOREACH(const struct group, group, &core->fleet.groups) {
        int64_t echo_wait_ms =
            max_ms(timeout_ms(group) / 2 - group->spec.heartbeat.period_ms, timeout_ms(group) / 4);
        shortest_ms = min_ms(shortest_ms, echo_wait_ms - ECHO_TRAVEL_MS);
    }
    return shortest_ms;
}

void link_configure(struct core *core, struct link *link)
{
    const struct heartbeat_spec *spec = &link->host->subcloud->group->spec.heartbeat;
    json_t *settings =
        json_pack("{sI sI sO*}", "period_ms", (json_int_t)spec->period_ms, "link_timeout_ms",
                  (json_int_t)timeout_ms(link->host->subcloud->group), "networks", spec->networks);
    int64_t download_rate = link->host->subcloud->group->spec.download_rate;
    if (download_rate > 0)
        json_put_int(settings, "download_rate", download_rate);
    uint64_t hash = json_hash(settings);
    if (hash != link->settings_hash)
        actions_push(&core->actions, (struct action){.type = ACTION_CONFIGURE,
                                                     .link = link->id,
                                                     .configure.settings = json_incref(settings)});
    link->settings_hash = hash;
    json_decref(settings);
}

void link_set_reachable(struct core *core, struct host *host, bool reachable)
{
    if (host->health.reachable == reachable)
        return;
    host->health.reachable = reachable;
    target_restart_audits(core, &host->target);
}

void link_drop(struct core *core, struct link *link, const char *why)
{
    struct host *host = link->host;
    if (why)
        actions_push(
            &core->actions,
            (struct action){.type = ACTION_CLOSE, .link = link->id, .close.why = xstrdup(why)});
    HASH_DEL(core->links, link);
    host->link = NULL;
    link_set_reachable(core, host, false);
    mark_host_dirty(core, host);
    free(link->peer);
    free(link->version);
    free(link);
}

static void drop_as_failed(struct core *core, struct link *link, const char *why)
{
    link_history_note_loss(core, link, why);
    link_drop(core, link, why);
}

int64_t link_watch(struct core *core, struct link *link)
{
    int64_t deadline_ms =
        link->host->health.tracks[0].heard_ms + timeout_ms(link->host->subcloud->group);
    if (core_awake_ms(core) < deadline_ms)
        return deadline_ms;
    drop_as_failed(core, link, "no pulse came over this link in time");
    return NEVER;
}

/* `text` made safe to keep and show, in `out`; NULL for none. */
static const char *cleaned(char out[HELLO_TEXT_BYTES_MAX], const char *text)
{
    if (!text || !*text)
        return NULL;
    text_clean(out, HELLO_TEXT_BYTES_MAX, text, strlen(text));
    return out;
}

/* An agent's UDP pulses are keyed by the connection, so until now it may have had no way to send
 * any. */
static void excuse_networks(struct core *core, struct host *host)
{
    for (size_t i = 1; i < host->health.track_count; i++) {
        struct track *track = &host->health.tracks[i];
        if (!track->heard_wall_ms || health_is_awaited(core, track))
            track_restart(track, core_awake_ms(core) + host->health.period_ms);
    }
}

static void add_link(struct core *core, uint64_t id, struct host *host, const struct hello *hello)
{
    if (host->link)
        drop_as_failed(core, host->link, "a newer connection of this host has replaced this one");
    struct link *link = NEW(struct link);
    *link = (struct link){.id = id,
                          .host = host,
                          .peer = xstrdup(hello->peer),
                          .version = xstrdup(hello->version),
                          .read_only = hello->read_only,
                          .can_undo = hello->can_undo,
                          .opened_ms = core->now.mono_ms,
                          .opened_wall_ms = core->now.wall_ms};
    HASH_ADD(hh, core->links, id, sizeof(link->id), link);
    HASH_SPREAD(core->links);
    host->link = link;
    wall_clock_hear(core, host, hello->wall_ms);

    link_configure(core, link);
    excuse_networks(core, host);
    health_hear(core, host, &host->health.tracks[0]);
    log_folded(core, false, "agents connected", "%s/%s connected from %s", host->subcloud->name,
               host->name, hello->peer);
}

int link_admit(struct core *core, uint64_t id, struct host *host, const struct hello *hello,
               struct error *err)
{
    char texts[3][HELLO_TEXT_BYTES_MAX];
    struct hello safe = *hello;
    safe.version = cleaned(texts[0], hello->version);
    safe.boot_id = cleaned(texts[1], hello->boot_id);
    safe.instance = cleaned(texts[2], hello->instance);
    safe.peer = hello->peer ? hello->peer : "an unknown address";
    mark_host_dirty(core, host);
    if (identity_admit(core, host, &safe, err) < 0)
        return -1;
    add_link(core, id, host, &safe);
    return 0;
}

/* An agent that gave up on us during a stall leaves its last words ahead of the close. They are
 * old, and must not cost it the time that it needs to redial. */
static void await_again(struct core *core, struct host *host)
{
    for (size_t i = 0; i < host->health.track_count; i++)
        host->health.tracks[i].grace_number = core->awake.grace_number - 1;
}

void link_lose(struct core *core, struct link *link, const char *why)
{
    if (core->awake.in_grace && link->opened_ms < core->awake.stalled_ms + SECOND_MS)
        await_again(core, link->host);
    else
        link_history_note_loss(core, link, why);
    link_drop(core, link, NULL);
}
