#include "core/health/assess.h"

#include "core/audit/schedule.h"
#include "core/health/heartbeat.h"
#include "core/health/identity.h"
#include "core/health/isolation.h"
#include "core/health/link_state.h"
#include "core/health/pulse.h"
#include "core/model/state.h"

/* Each time one more host of a dark subcloud is steady, the rest get this long after redialling. */
#define STRAGGLER_PERIODS 5

/* One look at one subcloud. Times are in awake time. */
struct assessment {
    struct core *core;
    struct subcloud *subcloud;
    const struct heartbeat_spec *spec;
    int64_t now_ms, next_ms;

    /* Counts of joined hosts. */
    size_t joined;
    size_t alive;                           /* Heard in this run, and not lost since. */
    size_t steady;                          /* Heard, and untroubled on some network. */
    size_t linked;                          /* Untroubled on the link. */
    size_t straggling;                      /* Expected back on some network after an outage. */
    size_t weak;                            /* Silent, or nearly, on every network. */
    size_t missing;                         /* Silent on every network. */
    size_t fresh;                           /* Missing, and neither failed nor held. */
    size_t weak_together, missing_together; /* Those that count for failure avoidance. */
};

static void look_again(struct assessment *a, int64_t at_ms)
{
    if (at_ms > a->now_ms)
        a->next_ms = min_ms(a->next_ms, at_ms);
}

static void listen_to(struct assessment *a, struct host *host)
{
    for (size_t i = 0; i < host->health.track_count; i++) {
        struct track *track = &host->health.tracks[i];
        if (health_is_awaited(a->core, track))
            look_again(a, grace_excuse_ends_ms(&a->core->awake, track->heard_ms));
        else
            look_again(a, track_listen(track, a->spec, a->now_ms));
    }
    if (host->link && !health_is_awaited(a->core, &host->health.tracks[0]))
        look_again(a, link_watch(a->core, host->link));
    look_again(a, identity_assess(a->core, host));
}

/* A host that has already failed, or has used up its hold, does not count towards a new multi-node
 * failure. Nor does a locked host, which is expected to fall silent. */
static bool counts_for_avoidance(const struct assessment *a, const struct host *host)
{
    const struct host_health *health = &host->health;
    bool hold_spent = health->hold_ends_ms && health->hold_ends_ms <= a->now_ms;
    return !health->failed && !hold_spent && !host->spec.locked;
}

static void count_host(struct assessment *a, struct host *host)
{
    struct host_health *health = &host->health;
    struct host_hearing hearing = health_hearing(host);
    if (hearing.best_trouble < HEARING_MISSING) {
        health->failed = false;
        if (health->heard_wall_ms) /* A restore sets the flag for hosts that only seem well. */
            health->recovery_tried = false;
        health->hold_ends_ms = 0;
    }
    if (host->spec.locked) /* If it fails meanwhile, it must not be held once unlocked. */
        health->hold_ends_ms = 0;
    /* A hold runs from the subcloud's return: its hosts boot at different speeds. */
    if (health->hold_ends_ms && a->subcloud->health.dark && !health->failed)
        health->hold_ends_ms = a->now_ms + a->spec->mnfa_timeout_ms;

    bool heard = health->heard_wall_ms != 0;
    bool answers = heard && hearing.silence == HEARING_GOOD;
    bool weak = hearing.silence >= HEARING_WEAK, missing = hearing.silence >= HEARING_MISSING;
    a->joined++;
    a->alive += heard && hearing.silence < HEARING_LOST;
    a->steady += answers && hearing.best_trouble < HEARING_MISSING;
    a->linked += health->tracks[0].trouble < HEARING_MISSING && !missing;
    a->straggling +=
        hearing.worst_trouble >= HEARING_MISSING && (answers || counts_for_avoidance(a, host));
    a->weak += weak;
    a->missing += missing;
    a->fresh += missing && !health->failed && !health->hold_ends_ms;
    a->weak_together += weak && counts_for_avoidance(a, host);
    a->missing_together += missing && counts_for_avoidance(a, host);
}

static bool stays_dark(struct assessment *a)
{
    struct subcloud_health *health = &a->subcloud->health;
    if (a->steady == 0 && !health->returning) {
        health->dark_ends_ms = 0;
        return true;
    }
    int64_t away_ms = health->dark_began_ms ? a->now_ms - health->dark_began_ms : NEVER;
    if (!health->dark_ends_ms || a->steady > health->most_steady) {
        health->most_steady = a->steady;
        health->dark_ends_ms =
            a->now_ms + redial_allowance_ms(away_ms) + STRAGGLER_PERIODS * a->spec->period_ms;
    }
    look_again(a, health->dark_ends_ms);
    return a->straggling > 0 && a->now_ms < health->dark_ends_ms;
}

/* A host that stays away when its subcloud has returned is no multi-node failure. It may still be
 * booting, though, so its recovery command waits as long as the hold would have lasted. */
static void release_stragglers(struct assessment *a)
{
    if (a->missing_together >= (size_t)a->spec->mnfa_threshold)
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

/* Decide whether the subcloud is dark or returning. Returns whether no host is heard right now. */
static bool judge_darkness(struct assessment *a)
{
    struct subcloud_health *health = &a->subcloud->health;
    bool quiet = a->joined > 0 && a->weak == a->joined;
    bool falls = quiet && (a->fresh > 0 || a->missing == a->joined);
    bool was_dark = health->dark;
    if (falls && !was_dark)
        health->dark_began_ms = a->now_ms;
    health->dark = falls || (health->dark && a->joined > 0 && stays_dark(a));
    if (falls || !health->dark)
        health->dark_ends_ms = 0;
    health->returning = health->dark && !falls && (health->returning || (!quiet && a->linked > 0));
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
    bool quiet = polled ? poll->down || poll->failures > 0 : judge_darkness(a);
    if (polled)
        health->dark = poll->down;

    bool online = subcloud->spec.access == ACCESS_NONE || (polled && poll->online) || a->alive > 0;
    if (online != health->online) {
        a->core->fleet.totals.online -= health->online;
        a->core->fleet.totals.online += online;
        health->online = online;
        target_restart_audits(a->core, &subcloud->target);
    }
    bool watched = (polled || a->joined > 0) && subcloud->spec.management != MANAGEMENT_UNMANAGED;
    look_again(a, isolation_note(a->core, subcloud, watched, quiet));
}

/* Multi-node failure avoidance: hosts that fall silent together more likely lost a switch than
 * failed one by one. Each is held until it is back or its own time is up, whatever the others
 * do. */
static void judge_failure(struct assessment *a, struct host *host, struct host_hearing hearing)
{
    struct host_health *health = &host->health;
    size_t threshold = (size_t)a->spec->mnfa_threshold;
    bool candidate = hearing.silence >= HEARING_MISSING && counts_for_avoidance(a, host);
    if (candidate && !health->hold_ends_ms && a->missing_together >= threshold)
        health->hold_ends_ms = a->now_ms + a->spec->mnfa_timeout_ms;
    look_again(a, health->hold_ends_ms);

    bool others_may_follow = candidate && a->weak_together >= threshold;
    health->held = health->hold_ends_ms > a->now_ms || others_may_follow;
    if (hearing.silence == HEARING_LOST && !health->held && !a->subcloud->health.dark &&
        !health_is_awaited(a->core, &health->tracks[0]))
        health->failed = true;
}

bool audit_degrades(const struct audit *audit)
{
    return audit->check->spec.degrade && audit->conclusive == STATUS_OUT_OF_SYNC &&
           !audit->auto_fix.routine;
}

static bool is_degraded_by_check(const struct host *host)
{
    INDEX_FOREACH(const struct audit, audit, &host->target.audits) {
        if (audit_degrades(audit))
            return true;
    }
    return false;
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
    if (hearing.worst_trouble != HEARING_GOOD || host->health.degraded_by_check)
        return AVAILABILITY_DEGRADED;
    return heard ? AVAILABILITY_AVAILABLE : AVAILABILITY_OFFLINE;
}

static void judge_host(struct assessment *a, struct host *host)
{
    struct host_health *health = &host->health;
    struct host_hearing hearing = health_hearing(host);
    judge_failure(a, host, hearing);
    /* A change to an audit marks the alarms too. A pulse or a timer does not. */
    if (list_is_linked(&a->subcloud->health.dirty_alarms_link))
        health->degraded_by_check = is_degraded_by_check(host);
    link_set_reachable(a->core, host, host->link && health->tracks[0].silence < HEARING_LOST);

    size_t *totals = a->core->fleet.totals.hosts;
    totals[health->availability]--;
    health->availability = availability_of(host, hearing);
    totals[health->availability]++;
}

int64_t assess_subcloud(struct core *core, struct subcloud *subcloud)
{
    struct assessment a = {.core = core,
                           .subcloud = subcloud,
                           .spec = &subcloud->group->spec.heartbeat,
                           .now_ms = core_awake_ms(core),
                           .next_ms = NEVER};
    INDEX_FOREACH(struct host, host, &subcloud->hosts) {
        if (host->spec.key) {
            listen_to(&a, host);
            count_host(&a, host);
        }
    }
    judge_subcloud(&a);
    INDEX_FOREACH(struct host, host, &subcloud->hosts) {
        if (host->spec.key)
            judge_host(&a, host);
    }
    return a.next_ms;
}
