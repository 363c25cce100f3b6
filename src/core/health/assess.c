#include "core/health/assess.h"

#include "core/audit/schedule.h"
#include "core/health/health_record.h"
#include "core/health/heartbeat.h"
#include "core/health/identity.h"
#include "core/health/isolation.h"
#include "core/health/link_state.h"
#include "core/health/pulse.h"
#include "core/health/tally.h"
#include "core/health/work.h"
#include "core/model/dirty.h"

/* Each time one more host of a dark subcloud is steady, the rest get this long after redialling. */
#define STRAGGLER_PERIODS 5

/* One look at one subcloud. Times are in awake time. */
struct assessment {
    struct core *core;
    struct subcloud *subcloud;
    const struct heartbeat_spec *spec;
    const uint32_t *tallies;
    int64_t now_ms;
    int64_t next_ms; /* When to look again at the host or the subcloud in hand. */
};

static void look_again(struct assessment *a, int64_t at_ms)
{
    if (at_ms > a->now_ms)
        a->next_ms = min_ms(a->next_ms, at_ms);
}

static void follow_clock(struct core *core, struct target *target, uint64_t *generation)
{
    if (*generation == core->wall_clock.generation)
        return;
    *generation = core->wall_clock.generation;
    health_charge(core, target->audits.count);
    INDEX_FOREACH(struct audit, audit, &target->audits)
        audit_follow_clock(core, audit);
}

/* A host that comes or goes has had all its audits restarted. */
static void charge_for_restart(struct assessment *a, const struct host *host, bool was_reachable)
{
    if (host->health.reachable != was_reachable)
        health_charge(a->core, host->target.audits.count);
}

/* A hold runs from the subcloud's return: its hosts boot at different speeds. */
static void renew_hold(const struct assessment *a, struct host_health *health)
{
    if (health->hold_ends_ms && !health->failed)
        health->hold_ends_ms = a->now_ms + a->spec->mnfa_timeout_ms;
}

static void forget_past_failure(struct host *host)
{
    struct host_health *health = &host->health;
    if (health_hearing(host).best_trouble < HEARING_MISSING) {
        health->failed = false;
        if (health->heard_wall_ms) /* A restore sets the flag for hosts that only seem well. */
            health->recovery_tried = false;
        health->hold_ends_ms = 0;
    }
    if (host->spec.locked) /* If it fails meanwhile, it must not be held once unlocked. */
        health->hold_ends_ms = 0;
}

static void listen_to(struct assessment *a, struct host *host)
{
    struct host_health *health = &host->health;
    bool was_reachable = health->reachable;
    a->next_ms = NEVER;
    for (size_t i = 0; i < health->track_count; i++) {
        struct track *track = &health->tracks[i];
        if (health_is_awaited(a->core, track))
            look_again(a, grace_excuse_ends_ms(&a->core->awake, track->heard_ms));
        else
            look_again(a, track_listen(track, a->spec, a->now_ms));
    }
    if (host->link && !health_is_awaited(a->core, &health->tracks[0]))
        look_again(a, link_watch(a->core, host->link));
    look_again(a, identity_assess(a->core, host));
    timers_set(&a->core->awake_timers, &health->timer, a->next_ms);
    charge_for_restart(a, host, was_reachable);

    forget_past_failure(host);
    if (a->subcloud->health.dark)
        renew_hold(a, health);
    tally_host(host, host_tallies(host, a->now_ms));
}

static bool stays_dark(struct assessment *a)
{
    struct subcloud_health *health = &a->subcloud->health;
    if (a->tallies[TALLY_STEADY] == 0 && !health->returning) {
        health->dark_ends_ms = 0;
        return true;
    }
    int64_t away_ms = health->dark_began_ms ? a->now_ms - health->dark_began_ms : NEVER;
    if (!health->dark_ends_ms || a->tallies[TALLY_STEADY] > health->most_steady) {
        health->most_steady = a->tallies[TALLY_STEADY];
        health->dark_ends_ms =
            a->now_ms + redial_allowance_ms(away_ms) + STRAGGLER_PERIODS * a->spec->period_ms;
    }
    look_again(a, health->dark_ends_ms);
    return a->tallies[TALLY_STRAGGLING] > 0 && a->now_ms < health->dark_ends_ms;
}

static bool are_many(const struct assessment *a, enum host_tally tally)
{
    return a->tallies[tally] >= (size_t)a->spec->mnfa_threshold;
}

/* A host that stays away when its subcloud has returned is no multi-node failure. It may still be
 * booting, though, so its recovery command waits as long as the hold would have lasted. */
static void release_stragglers(struct assessment *a)
{
    if (are_many(a, TALLY_MISSING_TOGETHER))
        return;
    INDEX_FOREACH(struct host, host, &a->subcloud->hosts) {
        struct host_health *health = &host->health;
        int64_t hold_ms = health->hold_ends_ms - a->now_ms;
        if (hold_ms <= 0)
            continue;
        health->hold_ends_ms = a->now_ms;
        if (hold_ms > deadline_left_ms(a->core, health->recovery_ban))
            health->recovery_ban = deadline_in(a->core, hold_ms);
    }
}

static void renew_holds(struct assessment *a)
{
    INDEX_FOREACH(struct host, host, &a->subcloud->hosts) {
        renew_hold(a, &host->health);
        tally_host(host, host_tallies(host, a->now_ms));
    }
}

/* Decide whether the subcloud is dark or returning. Returns whether no host is heard right now. */
static bool judge_darkness(struct assessment *a)
{
    struct subcloud_health *health = &a->subcloud->health;
    size_t joined = a->tallies[TALLY_JOINED];
    bool linked = a->tallies[TALLY_LINKED] > 0;
    bool quiet = joined > 0 && a->tallies[TALLY_WEAK] == joined;
    bool falls = quiet && (a->tallies[TALLY_FRESH] > 0 || a->tallies[TALLY_MISSING] == joined);
    bool was_dark = health->dark;
    if (falls && !was_dark)
        health->dark_began_ms = a->now_ms;
    health->dark = falls || (health->dark && joined > 0 && stays_dark(a));
    if (falls || !health->dark)
        health->dark_ends_ms = 0;
    health->returning = health->dark && !falls && (health->returning || (!quiet && linked));
    if (was_dark != health->dark)
        renew_holds(a);
    if (was_dark && !health->dark)
        release_stragglers(a);
    return quiet;
}

static void judge_subcloud(struct assessment *a)
{
    struct subcloud *subcloud = a->subcloud;
    struct subcloud_health *health = &subcloud->health;
    const struct poll *poll = subcloud->poll;
    bool polled = subcloud_is_polled(subcloud);
    a->next_ms = NEVER;
    bool quiet = polled ? poll->down || poll->failures > 0 : judge_darkness(a);
    if (polled)
        health->dark = poll->down;

    bool online = subcloud->spec.access == ACCESS_NONE || (polled && poll->online) ||
                  a->tallies[TALLY_ALIVE] > 0;
    if (online != health->online) {
        a->core->fleet.totals.online -= health->online;
        a->core->fleet.totals.online += online;
        health->online = online;
        health_charge(a->core, subcloud->target.audits.count);
        target_restart_audits(a->core, &subcloud->target);
    }
    bool watched = (polled || a->tallies[TALLY_JOINED] > 0) &&
                   subcloud->spec.management != MANAGEMENT_UNMANAGED;
    look_again(a, isolation_note(a->core, subcloud, watched, quiet));
    timers_set(&a->core->awake_timers, &health->timer, a->next_ms);
}

static void judge_later(struct assessment *a, const struct index *hosts)
{
    health_charge(a->core, hosts->count);
    INDEX_FOREACH(struct host, host, hosts) {
        if (!list_is_linked(&host->health.evidence_link))
            list_append(&a->subcloud->health.unjudged, &host->health.evidence_link);
    }
}

static bool many_has_changed(const struct assessment *a)
{
    const struct subcloud_health *health = &a->subcloud->health;
    return health->many_weak != are_many(a, TALLY_WEAK_TOGETHER) ||
           health->many_missing != are_many(a, TALLY_MISSING_TOGETHER);
}

/* Judge the subcloud, and find the hosts that its state bears on. */
static void judge_whole(struct assessment *a)
{
    struct subcloud *subcloud = a->subcloud;
    struct subcloud_health *health = &subcloud->health;
    bool online = health->online, dark = health->dark, returning = health->returning;
    judge_subcloud(a);
    if (dark != health->dark || returning != health->returning) {
        INDEX_FOREACH(const struct host, host, &subcloud->hosts)
            mark_alarms_dirty(a->core, &host->target);
    }
    if (online != health->online || dark != health->dark || returning != health->returning)
        judge_later(a, &subcloud->hosts);
    else if (many_has_changed(a))
        judge_later(a, &health->missing_together);
    health->many_weak = are_many(a, TALLY_WEAK_TOGETHER);
    health->many_missing = are_many(a, TALLY_MISSING_TOGETHER);

    if (subcloud_record_flags(subcloud) != health->record_flags) {
        health->record_flags = subcloud_record_flags(subcloud);
        backlog_add(&a->core->backlog, &health->unsaved);
        mark_alarms_dirty(a->core, &subcloud->target);
    }
}

/* Multi-node failure avoidance: hosts that fall silent together more likely lost a switch than
 * failed one by one. Each is held until it is back or its own time is up, whatever the others
 * do. */
static void judge_failure(struct assessment *a, struct host *host, struct host_hearing hearing)
{
    struct host_health *health = &host->health;
    struct subcloud_health *overall = &a->subcloud->health;
    bool candidate =
        hearing.silence >= HEARING_MISSING && host_counts_for_avoidance(host, a->now_ms);
    if (candidate && !health->hold_ends_ms && overall->many_missing)
        health->hold_ends_ms = a->now_ms + a->spec->mnfa_timeout_ms;
    if (health->hold_ends_ms > a->now_ms &&
        (!health->timer.slot || health->hold_ends_ms < health->timer.at_ms))
        timers_set(&a->core->awake_timers, &health->timer, health->hold_ends_ms);

    bool others_may_follow = candidate && overall->many_weak;
    health->held = health->hold_ends_ms > a->now_ms || others_may_follow;
    if (index_set(&overall->held, host, health->held))
        mark_alarms_dirty(a->core, &a->subcloud->target);
    if (hearing.silence == HEARING_LOST && !health->held && !overall->dark &&
        !health_is_awaited(a->core, &health->tracks[0]))
        health->failed = true;
}

static enum availability availability_of(const struct host *host, struct host_hearing hearing)
{
    const struct subcloud *subcloud = host->subcloud;
    bool heard = host->health.heard_wall_ms != 0;
    if (!subcloud->health.online)
        return AVAILABILITY_OFFLINE;
    if (subcloud->spec.management == MANAGEMENT_UNMANAGED) /* It has no alarms to explain more. */
        return heard && hearing.silence < HEARING_LOST ? AVAILABILITY_AVAILABLE
                                                       : AVAILABILITY_OFFLINE;
    if (host->health.failed)
        return AVAILABILITY_FAILED;
    if (health_is_straggling(host))
        return AVAILABILITY_OFFLINE;
    if (hearing.worst_trouble != HEARING_GOOD || host->health.degrading.count > 0)
        return AVAILABILITY_DEGRADED;
    return heard ? AVAILABILITY_AVAILABLE : AVAILABILITY_OFFLINE;
}

/* Have the host's steps looked at if anything has changed that they go by. */
static void tell_rollouts(struct core *core, struct host *host)
{
    struct host_health *health = &host->health;
    uint64_t link = host->link ? host->link->id : 0;
    int flags = health->reachable | health_awaits_host(core, host) << 1 |
                (health->tracks[0].trouble == HEARING_GOOD) << 2 |
                (health->identity.duplicate != NULL) << 3;
    if (link != health->told_link || flags != health->told_flags)
        mark_target_dirty(core, &host->target);
    health->told_link = link;
    health->told_flags = flags;
}

static void judge_host(struct assessment *a, struct host *host)
{
    struct host_health *health = &host->health;
    struct host_hearing hearing = health_hearing(host);
    bool was_reachable = health->reachable;
    judge_failure(a, host, hearing);
    tally_host(host, host_tallies(host, a->now_ms));
    link_set_reachable(a->core, host, host->link && health->tracks[0].silence < HEARING_LOST);
    charge_for_restart(a, host, was_reachable);
    tell_rollouts(a->core, host);

    size_t *totals = a->core->fleet.totals.hosts;
    totals[health->availability]--;
    health->availability = availability_of(host, hearing);
    totals[health->availability]++;

    uint64_t record_hash = host_record_hash(host);
    if (record_hash != health->record_hash) {
        health->record_hash = record_hash;
        backlog_add(&a->core->backlog, &health->unsaved);
        mark_alarms_dirty(a->core, &host->target);
    }
}

static void mark_each_host(struct core *core, struct subcloud *subcloud)
{
    subcloud->health.all_dirty = false;
    health_charge(core, subcloud->hosts.count);
    INDEX_FOREACH(struct host, host, &subcloud->hosts)
        mark_host_dirty(core, host);
}

bool assess_subcloud(struct core *core, struct subcloud *subcloud)
{
    struct subcloud_health *health = &subcloud->health;
    struct assessment a = {.core = core,
                           .subcloud = subcloud,
                           .spec = &subcloud->group->spec.heartbeat,
                           .tallies = health->tallies,
                           .now_ms = core_awake_ms(core)};
    if (health->all_dirty)
        mark_each_host(core, subcloud);
    follow_clock(core, &subcloud->target, &health->clock_generation);

    for (struct list *link; (link = health_take_next(core, &health->unheard));) {
        struct host *host = CONTAINER_OF(link, struct host, health.evidence_link);
        follow_clock(core, &host->target, &host->health.clock_generation);
        if (host->spec.key)
            listen_to(&a, host);
        list_append(&health->unjudged, link);
    }
    if (!list_is_empty(&health->unheard))
        return false;
    judge_whole(&a);
    for (struct list *link; (link = health_take_next(core, &health->unjudged));) {
        struct host *host = CONTAINER_OF(link, struct host, health.evidence_link);
        if (host->spec.key)
            judge_host(&a, host);
    }
    return list_is_empty(&health->unheard) && list_is_empty(&health->unjudged) &&
           !many_has_changed(&a);
}
