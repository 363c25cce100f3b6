#include "core/health/alarm_round.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "core/health/work.h"
#include "core/model/event_recorder.h"
#include "core/model/folded_log.h"
#include "core/model/state.h"
#include "core/model/write_queue.h"

#define REASON_BYTES_MAX 768 /* As for an audit's explanation. A longer one is cut short. */

static bool is_suppressed(const struct core *core, const struct alarm *alarm)
{
    const struct index *suppressions = &core->fleet.suppressions;
    return index_find(suppressions, alarm->type->id) || index_find(suppressions, alarm->key);
}

/* Enter the alarm in the totals and tell the receivers, or withdraw it from both. */
static void announce(struct core *core, const struct alarm *alarm, bool active)
{
    if (alarm->suppressed)
        return;
    size_t *total = &core->fleet.totals.alarms[alarm->severity];
    *total = active ? *total + 1 : *total - 1;
    if (core->delivers_alarms)
        actions_push(&core->actions,
                     (struct action){.type = ACTION_ALARM,
                                     .alarm = {.json = alarm_json(alarm), .active = active}});
}

static void record_and_log(struct core *core, const struct alarm *alarm, const char *type,
                           const char *verb)
{
    const struct alarm_type *kind = alarm->type;
    bool cleared = !alarm->wanted;
    health_charge(core, VISITS_PER_EVENT);
    writer_hurry(core); /* Someone may act on it, so a crash should not take it back. */
    event_record(core, type, alarm->entity, "%s %s %s%s%s", kind->id, kind->name, verb,
                 cleared ? "" : ": ", cleared ? "" : alarm->reason);
    char *topic = xasprintf("alarm %s %s", kind->name, verb);
    log_folded(core, !cleared, topic, "%s on %s%s%s", topic, alarm->entity, cleared ? "" : ": ",
               cleared ? "" : alarm->reason);
    free(topic);
}

/* Takes over `key`. */
static struct alarm *add_alarm(struct core *core, struct index *alarms, char *key,
                               const struct alarm *model)
{
    struct alarm *alarm = NEW(struct alarm);
    *alarm = *model;
    alarm->key = key;
    alarm->entity = key + strlen(model->type->id) + 1;
    alarm->suppressed = is_suppressed(core, alarm);
    index_add(alarms, alarm);
    if (alarm->subcloud)
        index_add(&alarm->subcloud->health.alarms, alarm);
    index_add(&core->fleet.alarms, alarm);
    announce(core, alarm, true);
    return alarm;
}

static void update_alarm(struct alarm_round *round, struct alarm *alarm, enum severity severity,
                         const char *reason)
{
    bool suppressed = is_suppressed(round->core, alarm), regraded = severity != alarm->severity;
    alarm->wanted = true;
    round->changed |= regraded || strcmp(reason, alarm->reason) != 0;
    xstrset(&alarm->reason, reason);
    if (regraded || suppressed != alarm->suppressed) {
        announce(round->core, alarm, false);
        alarm->severity = severity;
        alarm->suppressed = suppressed;
        announce(round->core, alarm, true);
    }
    if (regraded)
        record_and_log(round->core, alarm, "alarm-changed", severity_names[severity]);
}

void alarm_want(struct alarm_round *round, enum alarm_code code, enum severity severity,
                const char *entity, const char *format, ...)
{
    char reason[REASON_BYTES_MAX];
    va_list args;
    va_start(args, format);
    text_vprintf_clean(reason, sizeof(reason), format, args);
    va_end(args);

    health_charge(round->core, VISITS_PER_WORDING);
    char *key = xasprintf("%s:%s", alarm_types[code].id, entity);
    struct alarm *alarm = index_find(round->alarms, key);
    if (alarm) {
        if (!alarm->wanted) /* The first cause to be found speaks for it. */
            update_alarm(round, alarm, severity, reason);
        free(key);
        return;
    }
    alarm = add_alarm(round->core, round->alarms, key,
                      &(struct alarm){.type = &alarm_types[code],
                                      .subcloud = round->subcloud,
                                      .severity = severity,
                                      .reason = xstrdup(reason),
                                      .raised_wall_ms = round->core->now.wall_ms,
                                      .wanted = true});
    record_and_log(round->core, alarm, "alarm-raised", "raised");
    round->changed = true;
}

static void clear_alarm(struct core *core, struct index *alarms, struct alarm *alarm)
{
    announce(core, alarm, false);
    if (core->phase != CORE_FREEING) {
        record_and_log(core, alarm, "alarm-cleared", "cleared");
        index_remove(&core->fleet.alarms, alarm);
    }
    if (alarm->subcloud)
        index_set(&alarm->subcloud->health.alarms, alarm, false);
    index_set(alarms, alarm, false);
    free(alarm->key);
    free(alarm->reason);
    free(alarm);
}

bool alarms_settle(struct alarm_round *round)
{
    for (size_t i = round->alarms->count; i-- > 0;) {
        struct alarm *alarm = index_at(round->alarms, i);
        round->changed |= !alarm->wanted;
        if (alarm->wanted)
            alarm->wanted = false;
        else
            clear_alarm(round->core, round->alarms, alarm);
    }
    return round->changed;
}

void alarms_drop(struct core *core, struct index *alarms)
{
    alarms_settle(&(struct alarm_round){.core = core, .alarms = alarms});
}

static void follow_suppressions(struct core *core, struct alarm *alarm)
{
    health_charge(core, 1);
    if (is_suppressed(core, alarm) == alarm->suppressed)
        return;
    health_charge(core, VISITS_PER_WORDING);
    announce(core, alarm, false);
    alarm->suppressed = !alarm->suppressed;
    announce(core, alarm, true);
}

void alarms_follow_suppression(struct core *core, const char *name)
{
    struct alarm *alarm = index_find(&core->fleet.alarms, name);
    if (alarm)
        follow_suppressions(core, alarm);
    for (size_t code = 0; code < ALARM_CODE_COUNT; code++) {
        if (text_equal(name, alarm_types[code].id)) {
            core->health.dirty_suppressions |= 1U << code;
            xstrset(&core->health.last_followed, NULL);
        }
    }
}

/* Keys begin with the type's id, so the alarms of one type lie together. */
void alarms_follow_next(struct core *core)
{
    struct health_queues *queues = &core->health;
    const struct index *alarms = &core->fleet.alarms;
    int code = __builtin_ctz(queues->dirty_suppressions);
    const struct alarm_type *type = &alarm_types[code];
    size_t next = index_after(alarms, queues->last_followed ? queues->last_followed : type->id);
    struct alarm *alarm = next < alarms->count ? index_at(alarms, next) : NULL;
    if (alarm && alarm->type == type) {
        follow_suppressions(core, alarm);
        xstrset(&queues->last_followed, alarm->key);
    } else {
        queues->dirty_suppressions &= ~(1U << code);
        xstrset(&queues->last_followed, NULL);
    }
}

json_t *alarms_save(const struct index *alarms)
{
    json_t *saved = json_array();
    INDEX_FOREACH(const struct alarm, alarm, alarms)
        json_array_append_new(
            saved, json_pack("{ss ss ss ss so}", "id", alarm->type->id, "entity", alarm->entity,
                             "severity", severity_names[alarm->severity], "reason", alarm->reason,
                             "raised_at", json_time(alarm->raised_wall_ms)));
    return saved;
}

void alarm_load(struct core *core, struct index *alarms, struct subcloud *subcloud, json_t *saved)
{
    struct error ignored;
    int severity = text_find(severity_names, json_get_text(saved, "severity"));
    struct alarm model = {.type = alarm_type_find(json_get_text_or(saved, "id", ""), &ignored),
                          .subcloud = subcloud};
    if (!model.type || severity < 0)
        return; /* The next evaluation raises whatever is still true. */
    char *key = xasprintf("%s:%s", model.type->id, json_get_text_or(saved, "entity", ""));
    if (index_find(&core->fleet.alarms, key)) {
        free(key);
        return;
    }
    model.severity = (enum severity)severity;
    model.reason = xstrdup(json_get_text_or(saved, "reason", ""));
    time_parse(json_get_text_or(saved, "raised_at", ""), &model.raised_wall_ms, &ignored);
    add_alarm(core, alarms, key, &model);
}

void alarms_load(struct core *core, struct index *alarms, struct subcloud *subcloud, json_t *saved)
{
    for (size_t i = 0; i < json_array_size(saved); i++)
        alarm_load(core, alarms, subcloud, json_array_get(saved, i));
}
