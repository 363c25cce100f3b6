#include "core/health/clock_vote.h"

#include <stdlib.h>

#include "core/model/dirty.h"
#include "core/model/state.h"

#define RECOUNT_GAP_MS 100 /* A count visits every host, and a whole fleet may connect at once. */
#define RECOUNT_UNTRUSTED_MS SECOND_MS /* While our clock is not trusted. */

/* When the controller's whole machine has been suspended, what its agents said before looks wrong
 * until it learns that their links are gone. The alarm waits this long for that. */
#define OUTVOTED_BEFORE_ALARM_MS (2 * SECOND_MS)

struct votes {
    size_t joined; /* Hosts that could vote. */
    size_t cast;
    size_t ours;   /* Those that agree with our clock. */
    size_t rivals; /* Those that agree on `rival_offset_ms`. */
    int64_t rival_offset_ms;
    bool any_newly_skewed; /* A host that used to agree with us no longer does. */
};

static bool agree(int64_t offset_ms, int64_t other_ms)
{
    return llabs(offset_ms - other_ms) <= SKEW_MAX_MS;
}

static int compare_offsets(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

/* If most of the offsets agree on a time, their median is that time. */
static void find_rival(struct votes *votes, int64_t *offsets_ms, size_t count)
{
    if (count == 0)
        return;
    qsort(offsets_ms, count, sizeof(*offsets_ms), compare_offsets);
    votes->rival_offset_ms = offsets_ms[count / 2];
    for (size_t i = 0; i < count; i++)
        votes->rivals += agree(offsets_ms[i], votes->rival_offset_ms);
}

/* A host that has gone offline still vouches for us, and keeps a doubt alive, but starts none. So
 * an outage changes nothing by itself. */
static struct votes count_votes(const struct core *core)
{
    bool doubted = core->wall_clock.trust == CLOCK_DOUBTED;
    int64_t limit_ms = doubted ? SKEW_MAX_MS / 2 : SKEW_MAX_MS;
    size_t hosts = 0, others = 0;
    for (size_t i = 0; i < AVAILABILITY_COUNT; i++)
        hosts += core->fleet.totals.hosts[i];
    int64_t *offsets_ms = xcalloc(hosts + 1, sizeof(*offsets_ms));

    struct votes votes = {0};
    INDEX_FOREACH(const struct subcloud, subcloud, &core->fleet.subclouds) {
        INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
            const struct identity *identity = &host->health.identity;
            votes.joined += host->spec.key != NULL;
            if (!identity->knows_clock)
                continue;
            if (llabs(wall_clock_skew_ms(core, host)) <= limit_ms) {
                votes.ours++;
            } else if (host->link || doubted) {
                offsets_ms[others++] = identity->clock_offset_ms;
                votes.any_newly_skewed |= !identity->skew_ms;
            }
        }
    }
    votes.cast = votes.ours + others;
    find_rival(&votes, offsets_ms, others);
    free(offsets_ms);
    return votes;
}

static bool agents_are_awaited(const struct core *core)
{
    return core->phase != CORE_RUNNING || core->awake.in_grace;
}

/* The first to return after a start may be the one agent that shares our machine and its clock. */
static bool is_majority(const struct core *core, const struct votes *votes, size_t count)
{
    return 2 * count > (agents_are_awaited(core) ? votes->joined : votes->cast);
}

/* Whether what our own clock said before it jumped speaks for that time. A restart hides how long
 * we were away, so any later time will do, unless it is later than ours now. */
static bool follows_our_past(const struct core *core, int64_t offset_ms)
{
    int64_t past_ms = core->wall_clock.confirmed_offset_ms - SKEW_MAX_MS;
    return offset_ms >= past_ms &&
           (offset_ms < wall_clock_offset_ms(core) || wall_clock_offset_ms(core) < past_ms);
}

/* One agent's word against ours decides nothing by itself. */
static bool is_contradicted(const struct core *core, const struct votes *votes)
{
    const struct wall_clock *clock = &core->wall_clock;
    bool we_moved = !clock->confirmed && votes->any_newly_skewed &&
                    follows_our_past(core, votes->rival_offset_ms);
    return 2 * votes->rivals > votes->cast &&
           (votes->rivals > 1 || we_moved || clock->trust == CLOCK_DOUBTED);
}

static enum clock_trust weigh_contradiction(struct core *core, const struct votes *votes)
{
    struct wall_clock *clock = &core->wall_clock;
    int64_t now_ms = core_awake_ms(core);
    clock->confirmed = false;
    clock->rival_offset_ms = votes->rival_offset_ms;
    if (!clock->outvoted_ms)
        clock->outvoted_ms = now_ms;
    bool lasting = now_ms - clock->outvoted_ms >= OUTVOTED_BEFORE_ALARM_MS &&
                   is_majority(core, votes, votes->rivals);
    return lasting || clock->trust == CLOCK_DOUBTED ? CLOCK_DOUBTED : CLOCK_UNSURE;
}

static enum clock_trust weigh_votes(struct core *core, const struct votes *votes)
{
    struct wall_clock *clock = &core->wall_clock;
    if (is_contradicted(core, votes))
        return weigh_contradiction(core, votes);
    clock->outvoted_ms = 0;
    if (votes->joined == 0 || is_majority(core, votes, votes->ours)) {
        clock->confirmed = true;
        clock->confirmed_offset_ms = wall_clock_offset_ms(core);
    }
    bool more_may_come = votes->cast < votes->joined &&
                         (agents_are_awaited(core) || core_awake_ms(core) < clock->waits_until_ms);
    if (clock->confirmed || !more_may_come)
        return CLOCK_TRUSTED;
    return clock->trust == CLOCK_DOUBTED ? CLOCK_DOUBTED : CLOCK_UNSURE;
}

static void judge_dates_again(struct core *core)
{
    core->wall_clock.generation++;
    mark_all_health_dirty(core);
}

static void recount(struct core *core)
{
    struct wall_clock *clock = &core->wall_clock;
    int64_t old_rival_ms = clock->rival_offset_ms;
    bool was_confirmed = clock->confirmed;
    struct votes votes = count_votes(core);
    enum clock_trust trust = weigh_votes(core, &votes);
    if (clock->confirmed != was_confirmed)
        backlog_add(&core->backlog, &core->unsaved);
    if (trust != clock->trust || !agree(old_rival_ms, clock->rival_offset_ms))
        judge_dates_again(core);
    if (trust == CLOCK_TRUSTED && clock->trust != CLOCK_TRUSTED)
        mark_auto_fix_dirty(core, AUTO_FIX_GATHER_MS);
    clock->trust = trust;
    clock->counted_ms = core_awake_ms(core);
    timers_set(&core->awake_timers, &clock->recount,
               trust == CLOCK_TRUSTED ? NEVER : clock->counted_ms + RECOUNT_UNTRUSTED_MS);
}

static void on_timer(void *core, struct timer *timer)
{
    (void)timer;
    recount(core);
}

void wall_clock_save(const struct core *core, json_t *record)
{
    const struct wall_clock *clock = &core->wall_clock;
    if (!clock->confirmed)
        json_put_int(record, "confirmed_wall_ms", core->now.mono_ms + clock->confirmed_offset_ms);
    if (clock->trust == CLOCK_DOUBTED)
        json_put_int(record, "rival_wall_ms", core->now.mono_ms + clock->rival_offset_ms);
}

void wall_clock_load(struct core *core, json_t *record)
{
    core->wall_clock.stored_confirmed_ms = json_get_int(record, "confirmed_wall_ms", 0);
    core->wall_clock.stored_rival_ms = json_get_int(record, "rival_wall_ms", 0);
}

void wall_clock_start(struct core *core, int64_t alive_wall_ms)
{
    struct wall_clock *clock = &core->wall_clock;
    int64_t former_wall_ms =
        clock->stored_confirmed_ms ? clock->stored_confirmed_ms : alive_wall_ms;
    int64_t rival_wall_ms = clock->stored_rival_ms ? clock->stored_rival_ms : former_wall_ms;
    clock->trust = clock->stored_rival_ms ? CLOCK_DOUBTED : CLOCK_TRUSTED;
    clock->confirmed = !clock->stored_rival_ms && agree(former_wall_ms, core->now.wall_ms);
    clock->confirmed_offset_ms = min_ms(former_wall_ms, rival_wall_ms) - core->now.mono_ms;
    clock->rival_offset_ms = rival_wall_ms - core->now.mono_ms;
    clock->recount.fire = on_timer;
    recount(core);
}

void wall_clock_stepped(struct core *core)
{
    struct wall_clock *clock = &core->wall_clock;
    if (clock->trust == CLOCK_TRUSTED &&
        !agree(clock->confirmed_offset_ms, wall_clock_offset_ms(core))) {
        clock->confirmed = false;
        clock->rival_offset_ms = clock->confirmed_offset_ms;
        clock->waits_until_ms = core_awake_ms(core) + REDIAL_LATE_MS;
    }
    backlog_add(&core->backlog, &core->unsaved);
    judge_dates_again(core);
    recount(core);
}

void wall_clock_hear(struct core *core, struct host *host, int64_t wall_ms)
{
    struct wall_clock *clock = &core->wall_clock;
    struct identity *identity = &host->health.identity;
    identity->knows_clock = wall_ms > 0 && wall_ms < 100 * DURATION_MAX_MS;
    identity->clock_offset_ms = identity->knows_clock ? wall_ms - core->now.mono_ms : 0;
    if (!clock->heard_any) {
        /* What kept every agent away may have kept the time servers away too. */
        clock->heard_any = true;
        clock->waits_until_ms = core_awake_ms(core) + REDIAL_LATE_MS;
        recount(core);
    } else if (!clock->confirmed || !agree(identity->clock_offset_ms, wall_clock_offset_ms(core))) {
        timers_set(&core->awake_timers, &clock->recount, clock->counted_ms + RECOUNT_GAP_MS);
    }
}

void wall_clock_forget_host(struct core *core)
{
    if (!wall_clock_is_trusted(core))
        timers_set(&core->awake_timers, &core->wall_clock.recount, core_awake_ms(core));
}
