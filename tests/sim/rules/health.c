/* Rule 3: a red host is in trouble and says why, a green one is not, and the controller blames
 * nobody for its own absence. */
#include "rules/rules.h"

#include "core/model/state.h"

/* Regular pulses for this many periods leave no doubt: enough to outweigh any history of loss. */
#define STEADY_PERIODS 20

/* Once a silent subcloud is heard again, its other hosts have this long to redial. */
#define STRAGGLERS_MAX_MS (75 * SECOND_MS)

/* The longest that a host is excused after it joins, or after its group's settings change. */
#define JOIN_EXCUSE_MS (15 * SECOND_MS)
#define SETTINGS_EXCUSE_MS (2 * SECOND_MS)
#define TURN_SLACK_MS 100

#define PULSE_ALARMS (ALARM_BIT(ALARM_HOST_FAILED) | ALARM_BIT(ALARM_HEARTBEAT_MISSING))

static bool is_degraded_by_check(const struct machine *host)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const struct pair *pair = &host->witness.pairs[subject];
        if (pair->wish.degrade && pair->conclusive == STATUS_OUT_OF_SYNC)
            return true;
    }
    return false;
}

static void check_explained(struct world *world, const struct machine *host, unsigned wider,
                            bool changed)
{
    const struct host *held = host->declared.host;
    bool failed = held->health.availability == AVAILABILITY_FAILED;
    unsigned covering = ALARM_BIT(ALARM_CONTROLLER_ISOLATED) | ALARM_BIT(ALARM_SUBCLOUD_OFFLINE) |
                        ALARM_BIT(ALARM_HOST_LOCKED) | ALARM_BIT(ALARM_HOST_FAILED);
    if (!failed)
        covering |= ALARM_BIT(ALARM_MULTI_NODE_FAILURE) | ALARM_BIT(ALARM_HEARTBEAT_MISSING) |
                    ALARM_BIT(ALARM_HOST_DEGRADED_BY_CHECK);
    REQUIRE(world, (host->witness.alarms | wider) & covering,
            "rule 3: %s is %s, and no alarm covers it", host->title,
            availability_names[held->health.availability]);
    if (changed) {
        json_t *reasons = health_reasons(world->controller.core, held);
        REQUIRE(world, json_array_size(reasons) > 0, "rule 3: %s gives no reason", host->title);
        json_decref(reasons);
    }
}

/* For how long its pulses have been regular on every network. */
static int64_t regular_ms(const struct world *world, const struct machine *host)
{
    const struct declared_site *site = &host->site->declared;
    int64_t period_ms = site->rhythm.period_ms;
    int64_t since_ms = max_ms(site->rhythm_ms, world->controller.resume_ms);
    for (size_t path = LINK; path <= site->rhythm.networks; path++) {
        const struct heard *heard = &host->witness.paths[path];
        if (world->now_ms - heard->at_ms > period_ms + period_ms / 4)
            return 0;
        since_ms = max_ms(since_ms, heard->regular_since_ms);
    }
    return world->now_ms - since_ms;
}

/* A host stays sound through any stall, restart or change of settings. */
static void check_not_blamed(struct world *world, struct machine *host, unsigned wider)
{
    struct witness *witness = &host->witness;
    const struct declared_site *site = &host->site->declared;
    int64_t steady_ms = regular_ms(world, host) - STEADY_PERIODS * site->rhythm.period_ms;
    bool steady = steady_ms >= 0, long_steady = steady_ms >= STRAGGLERS_MAX_MS;
    if (long_steady && !witness->sound && machine_is_well(host) &&
        world->now_ms - witness->fault_ms >= STRAGGLERS_MAX_MS)
        witness->sound = controller_is_saved(world);
    if (!steady && !witness->sound)
        return;

    bool site_blamed =
        (witness->sound || long_steady) && (wider & ALARM_BIT(ALARM_SUBCLOUD_OFFLINE));
    enum availability shown = host->declared.host->health.availability;
    enum availability right = site->audited && is_degraded_by_check(host) ? AVAILABILITY_DEGRADED
                                                                          : AVAILABILITY_AVAILABLE;
    bool awaited = shown == AVAILABILITY_OFFLINE && !witness_heard_ms(host);
    const char *why = steady ? "its pulses are regular" : "nothing happened to it";
    REQUIRE(world, shown == right || awaited, "rule 3: %s is %s, though %s", host->title,
            availability_names[shown], why);
    REQUIRE(world, !(witness->alarms & PULSE_ALARMS) && !site_blamed,
            "rule 3: an alarm calls %s silent, though %s", host->title, why);
}

/* From when the host's silence must count. */
static int64_t excused_until_ms(const struct world *world, const struct machine *host)
{
    int64_t ours_ms = max_ms(world->tally.grace_ms, world->controller.resume_ms);
    int64_t new_ms = max_ms(host->declared.joined_ms, world->controller.ready_ms) + JOIN_EXCUSE_MS;
    if (!witness_heard_ms(host)) /* That excuse does not run while the controller stands still. */
        new_ms = max_ms(new_ms, world->controller.resume_ms + JOIN_EXCUSE_MS);
    return max_ms(max_ms(ours_ms, new_ms), host->site->declared.rhythm_ms + SETTINGS_EXCUSE_MS) +
           TURN_SLACK_MS;
}

/* Each host that follows the first gives the rest as long again. */
static bool may_straggle(const struct world *world, const struct site *site, int64_t excused_ms)
{
    int64_t each_ms = STRAGGLERS_MAX_MS + FAIL_AFTER * site->declared.rhythm.period_ms;
    return site->dark_ms && world->now_ms - max_ms(site->dark_ms, excused_ms) <=
                                each_ms * (int64_t)site->machines.count;
}

static void check_silence_shows(struct world *world, const struct machine *host, unsigned wider)
{
    const struct rhythm *rhythm = &host->site->declared.rhythm;
    enum availability shown = host->declared.host->health.availability;
    int64_t excused_ms = excused_until_ms(world, host);
    for (size_t path = LINK; path <= rhythm->networks && shown == AVAILABILITY_AVAILABLE; path++) {
        int64_t from_ms = max_ms(host->witness.paths[path].at_ms, host->witness.connected_ms);
        REQUIRE(world,
                world->now_ms - max_ms(from_ms, excused_ms) <=
                    (DEGRADE_AFTER + 2) * rhythm->period_ms,
                "rule 3: %s is available, though silent on %s", host->title, path_names[path]);
    }
    unsigned holding = ALARM_BIT(ALARM_CONTROLLER_ISOLATED) | ALARM_BIT(ALARM_SUBCLOUD_OFFLINE) |
                       ALARM_BIT(ALARM_MULTI_NODE_FAILURE);
    int64_t silent_ms = world->now_ms - max_ms(witness_heard_ms(host), excused_ms);
    bool straggles = shown == AVAILABILITY_OFFLINE && may_straggle(world, host->site, excused_ms);
    if (silent_ms > (FAIL_AFTER + 2) * rhythm->period_ms && !straggles)
        REQUIRE(world, host->declared.host->health.failed || (wider & holding),
                "rule 3: %s is dead, but only %s", host->title, availability_names[shown]);
}

static void check_not_failed_early(struct world *world, struct machine *host)
{
    const struct declared_site *site = &host->site->declared;
    bool failed = host->declared.host->health.failed;
    int64_t heard_ms = witness_heard_ms(host);
    if (failed && !host->witness.failed && heard_ms > site->rhythm_ms)
        REQUIRE(world, world->now_ms - heard_ms >= FAIL_AFTER * site->rhythm.period_ms,
                "rule 3: %s was failed too early", host->title);
    host->witness.failed = failed;
}

static void check_reachable(struct world *world, const struct machine *host)
{
    const struct witness *witness = &host->witness;
    bool heard = witness->connection && witness->paths[LINK].at_ms == world->now_ms;
    REQUIRE(world, witness->reachable ? witness->connection : !heard, "%s is wrongly %sreachable",
            host->title, witness->reachable ? "" : "un");
}

static void check_host(struct world *world, struct machine *host, unsigned wider,
                       struct recount *recount)
{
    struct witness *witness = &host->witness;
    enum availability shown = host->declared.host->health.availability;
    bool changed = shown != witness->availability;
    if (changed)
        world_trace(world, "%s: is %s", host->title, availability_names[shown]);
    world->tally.failures += changed && shown == AVAILABILITY_FAILED;
    witness->availability = shown;
    recount->totals.hosts[shown]++;

    check_reachable(world, host);
    check_not_failed_early(world, host);
    check_not_blamed(world, host, wider);
    if (shown == AVAILABILITY_DEGRADED || shown == AVAILABILITY_FAILED)
        check_explained(world, host, wider, changed || recount->eventful);
    if (!host->site->declared.audited)
        return;
    check_silence_shows(world, host, wider);
    unsigned wanted = (host->declared.locked ? ALARM_BIT(ALARM_HOST_LOCKED) : 0) |
                      (is_degraded_by_check(host) ? ALARM_BIT(ALARM_HOST_DEGRADED_BY_CHECK) : 0);
    unsigned judged = ALARM_BIT(ALARM_HOST_LOCKED) | ALARM_BIT(ALARM_HOST_DEGRADED_BY_CHECK);
    REQUIRE(world, (witness->alarms & judged) == wanted,
            "rule 3: the alarms of %s do not follow its lock and its checks", host->title);
}

void rules_check_health(struct world *world, struct site *site, const struct site_alarms *alarms,
                        struct recount *recount)
{
    bool online = site->declared.subcloud->health.online;
    bool called_dark = alarms->subcloud & ALARM_BIT(ALARM_SUBCLOUD_OFFLINE);
    if (called_dark || recount->own_alarms & ALARM_BIT(ALARM_CONTROLLER_ISOLATED) ||
        !site->declared.audited)
        site->dark_ms = world->now_ms;
    /* A period that is lengthened under the alarm does not make a silent host heard. */
    int64_t period_ms = site->declared.rhythm.period_ms;
    site->dark_period_ms = called_dark && site->dark_period_ms
                               ? min_ms(site->dark_period_ms, period_ms)
                           : called_dark ? period_ms
                                         : 0;
    INDEX_FOREACH(struct machine, host, &site->machines) {
        if (!host->declared.host)
            continue;
        REQUIRE(
            world,
            !called_dark || host->declared.host->health.availability != AVAILABILITY_AVAILABLE ||
                world->now_ms - witness_heard_ms(host) > site->dark_period_ms,
            "rule 3: an alarm calls %s offline, though %s is available", site->name, host->name);
        check_host(world, host, alarms->subcloud | recount->own_alarms, recount);
        REQUIRE(world, online || witness_heard_ms(host) != world->now_ms,
                "%s is offline, though %s was just heard", site->name, host->name);
    }
    recount->totals.online += online;
}

static bool is_active(const struct index *alarms, enum alarm_code code)
{
    INDEX_FOREACH(const struct alarm, alarm, alarms) {
        if (alarm->type == &alarm_types[code])
            return true;
    }
    return false;
}

static const char *objection_to_recovery(const struct world *world, const struct machine *host)
{
    const struct core *core = world->controller.core;
    const struct declared_site *site = &host->site->declared;
    const struct index *alarms = &site->subcloud->health.alarms;
    int64_t oldest_ms =
        world->tally.recovered_ms[world->tally.recoveries % RECOVERIES_PER_MINUTE_MAX];
    if (!site->rhythm.on_failure || !site->fixable || host->declared.locked)
        return "the operator does not allow it";
    if (host->witness.sound || world->now_ms - witness_heard_ms(host) < site->rhythm.period_ms)
        return "it is alive";
    if (core->awake.in_grace || world->now_ms - world->controller.ready_ms < JOIN_EXCUSE_MS)
        return "the controller is in grace";
    if (is_active(&core->own_alarms, ALARM_CONTROLLER_ISOLATED) ||
        is_active(alarms, ALARM_SUBCLOUD_OFFLINE) || is_active(alarms, ALARM_MULTI_NODE_FAILURE))
        return "the evidence is doubtful";
    if (host->witness.recovered_ms && world->now_ms - host->witness.recovered_ms < 30 * MINUTE_MS)
        return "it has just been recovered";
    return oldest_ms && world->now_ms - oldest_ms < MINUTE_MS ? "too many have just run" : NULL;
}

void rules_check_recovery(struct world *world, const char *subcloud, const char *name)
{
    const struct site *site = index_find(&world->sites, subcloud);
    struct machine *host = index_find(&site->machines, name);
    const char *objection = objection_to_recovery(world, host);
    REQUIRE(world, !objection, "the recovery command ran for %s, though %s", host->title,
            objection);

    struct tally *tally = &world->tally;
    tally->recovered_ms[tally->recoveries++ % RECOVERIES_PER_MINUTE_MAX] = world->now_ms;
    host->witness.recovered_ms = world->now_ms;
}
