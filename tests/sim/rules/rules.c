/* The rules about the fleet as a whole: totals, alarms' owners, restarts and the log. */
#include "rules/rules.h"

#include <stdlib.h>
#include <string.h>

#include "core/model/state.h"

/* Whatever the size of the fleet. Lines about the operator's own changes are not counted. */
#define LOG_LINES_PER_MINUTE_MAX 50

void rules_check_log_line(struct world *world, const char *line)
{
    struct tally *tally = &world->tally;
    if (text_starts_with(line, "operator: "))
        return;
    if (world->now_ms - tally->log_minute_ms >= MINUTE_MS) {
        tally->log_minute_ms = world->now_ms;
        tally->log_minute_lines = 0;
    }
    tally->log_lines++;
    REQUIRE(world, ++tally->log_minute_lines <= LOG_LINES_PER_MINUTE_MAX,
            "rule 1: the log is flooded: %s", line);
}

static void count_event(struct tally *tally, const struct fleet_event *event)
{
    tally->reboots += text_equal(event->type, "host-rebooted");
    for (size_t code = 0; code < ALARM_CODE_COUNT; code++) {
        if (text_starts_with(event->message, alarm_types[code].id)) {
            tally->raised[code] += text_equal(event->type, "alarm-raised");
            tally->cleared[code] += text_equal(event->type, "alarm-cleared");
        }
    }
}

/* Returns whether there were any. */
static bool read_events(struct world *world)
{
    const struct event_log *events = &world->controller.core->events;
    size_t first = event_log_after(events, world->tally.events_read);
    for (size_t i = first; i < events->count; i++) {
        const struct fleet_event *event = event_log_at(events, i);
        world_trace(world, "event: %s: %s", event->entity, event->message);
        count_event(&world->tally, event);
        world->tally.events_read = event->seq;
    }
    return first < events->count;
}

/* Returns the bit of its code. */
static unsigned count_alarm(struct world *world, const struct alarm *alarm, struct recount *recount)
{
    size_t code = (size_t)(alarm->type - alarm_types);
    REQUIRE(world, *alarm->reason && alarm->raised_wall_ms, "%s lacks a reason or a time",
            alarm->key);
    recount->alarms++;
    recount->totals.alarms[alarm->severity] += !world->declared.suppressed[code];
    return ALARM_BIT(code);
}

/* Where to note an alarm, by its entity, which must exist. */
static unsigned *owner_of(struct world *world, const struct site *site, const struct alarm *alarm,
                          struct site_alarms *alarms)
{
    const char *part = strchr(alarm->entity, '.');
    if (!part)
        return &alarms->subcloud;
    const char *name = strchr(part, '=') + 1;
    if (part[1] == 'r')
        return &alarms->checks[text_find(subject_names, name)];
    struct machine *host = index_at(&site->machines, strtoul(name + 1, NULL, 10) - 1);
    REQUIRE(world, host->declared.host, "%s has outlived its host", alarm->key);
    return &host->witness.alarms;
}

static void check_site(struct world *world, struct site *site, struct recount *recount)
{
    const struct index *active = &site->declared.subcloud->health.alarms;
    struct site_alarms alarms = {0};
    REQUIRE(world, site->declared.audited || !active->count, "%s is unmanaged but has alarms",
            site->name);
    INDEX_FOREACH(struct machine, host, &site->machines)
        host->witness.alarms = 0;
    INDEX_FOREACH(const struct alarm, alarm, active)
        *owner_of(world, site, alarm, &alarms) |= count_alarm(world, alarm, recount);
    rules_check_audits(world, site, &alarms, recount);
    rules_check_health(world, site, &alarms, recount);
    rules_recount_health(world, site->declared.subcloud);
}

static void check_totals(struct world *world, const struct recount *recount)
{
    const struct core *core = world->controller.core;
    REQUIRE(world, memcmp(&recount->totals, &core->fleet.totals, sizeof(struct totals)) == 0,
            "the fleet's totals differ from a recount");
    REQUIRE(world, recount->alarms == core->fleet.alarms.count, "an alarm has no owner");
    REQUIRE(world, recount->pending == core->audits_pending, "pending audits are miscounted");
    INDEX_FOREACH(const struct check, check, &core->fleet.checks) {
        const size_t *counts = recount->checks[text_find(subject_names, check->name)];
        REQUIRE(world, memcmp(counts, check->subclouds, sizeof(check->subclouds)) == 0,
                "the totals of %s differ from a recount", check->name);
    }
    int64_t undelivered = -world->tally.delivered;
    for (size_t severity = 0; severity < SEVERITY_COUNT; severity++)
        undelivered += (int64_t)recount->totals.alarms[severity];
    REQUIRE(world, undelivered == 0, "a receiver holds other alarms than are active");
}

/* When each active alarm was raised, by its key. */
static json_t *list_alarms(const struct core *core)
{
    json_t *alarms = json_object();
    INDEX_FOREACH(const struct alarm, alarm, &core->fleet.alarms) {
        if (alarm->type < &alarm_types[ALARM_CERTIFICATE_EXPIRING]) /* Time alone moves those. */
            json_put_int(alarms, alarm->key, alarm->raised_wall_ms);
    }
    json_object_del(alarms, "280.103:" CONTROLLER_ENTITY); /* The start itself tests the store. */
    return alarms;
}

static void check_restart_kept_alarms(struct world *world)
{
    json_t *before = world->controller.alarms_before;
    json_t *after = list_alarms(world->controller.core);
    REQUIRE(world, json_equal(before, after), "rule 3: a restart turned the alarms %s into %s",
            json_dumps(before, 0), json_dumps(after, 0));
    json_decref(after);
    json_set_ref(&world->controller.alarms_before, NULL);
}

void rules_check(struct world *world, bool at_rest)
{
    const struct core *core = world->controller.core;
    struct recount recount = {.at_rest = at_rest, .eventful = read_events(world)};
    if (core->awake.in_grace)
        world->tally.grace_ms = world->now_ms;
    if (world->controller.alarms_before)
        check_restart_kept_alarms(world);

    INDEX_FOREACH(const struct alarm, alarm, &core->own_alarms)
        recount.own_alarms |= count_alarm(world, alarm, &recount);
    INDEX_FOREACH(struct site, site, &world->sites) {
        if (site->declared.subcloud)
            check_site(world, site, &recount);
    }
    INDEX_FOREACH(const struct polled_site, site, &world->polled) {
        const struct subcloud *subcloud = index_find(&core->fleet.subclouds, site->name);
        INDEX_FOREACH(const struct alarm, alarm, &subcloud->health.alarms)
            count_alarm(world, alarm, &recount);
        rules_check_polled(world, site, subcloud, &recount);
        rules_recount_health(world, subcloud);
    }
    rules_check_clock(world, &recount);
    check_totals(world, &recount);
    rules_recount_backlog(world);
    if (at_rest && controller_is_saved(world))
        rules_check_steps(world);
    if (at_rest)
        rules_check_marks(world);
}

void rules_note_start(struct world *world)
{
    const struct core *core = world->controller.core;
    struct tally *tally = &world->tally;
    REQUIRE(world, core->fleet.revision >= world->operator_state.acknowledged_revision,
            "an acknowledged change did not survive the restart");
    world->declared.loaded = false;
    tally->delivered = tally->log_minute_ms = 0;
    tally->events_read = core->events.next_seq - 1;
    memset(tally->recovered_ms, 0, sizeof(tally->recovered_ms));
    EACH_MACHINE(machine, world)
        witness_start(machine);
    INDEX_FOREACH(struct polled_site, site, &world->polled)
        site->answered_ms = site->seen_ends_wall_ms = site->seen_version = 0;
}

/* Alarms are written behind, so a crash may lose the latest. If none is unsaved, all must return.
 */
void rules_note_end(struct world *world)
{
    struct controller *controller = &world->controller;
    if (controller->ready_ms && controller_is_saved(world)) {
        json_decref(controller->alarms_before);
        controller->alarms_before = list_alarms(controller->core);
    }
}
