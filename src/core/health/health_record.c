#include "core/health/health_record.h"

#include <stdlib.h>
#include <string.h>

#include "base/rng.h"
#include "core/audit/findings.h"
#include "core/health/alarm_round.h"
#include "core/health/identity.h"
#include "core/health/isolation.h"
#include "core/health/poll.h"
#include "core/health/recovery.h"
#include "core/model/dirty.h"
#include "core/model/state.h"

#define FINDING_KEY SUBCLOUD_KEY "/" HEALTH_RECORD_NAME "/%s"

static const char *const hearing_names[] = {"good", "weak", "missing", "lost", NULL};

static void put_if(json_t *object, const char *key, bool flag)
{
    if (flag)
        json_put_flag(object, key, true);
}

static void put_hearing(json_t *by_network, const struct track *track, enum hearing hearing)
{
    if (hearing != HEARING_GOOD)
        json_put_text(by_network, track->network, hearing_names[hearing]);
}

static enum hearing get_hearing(json_t *by_network, const struct track *track)
{
    int hearing = text_find(hearing_names, json_get_text(by_network, track->network));
    return hearing < 0 ? HEARING_GOOD : (enum hearing)hearing;
}

static json_t *host_json(const struct host_health *health)
{
    const struct identity *identity = &health->identity;
    json_t *json =
        json_pack("{ss* ss*}", "boot_id", identity->boot_id, "contest", identity->duplicate);
    json_t *troubles = json_object(), *silences = json_object();
    for (size_t i = 0; i < health->track_count; i++) {
        const struct track *track = &health->tracks[i];
        put_hearing(troubles, track, track->trouble);
        put_hearing(silences, track, track->silence);
    }
    json_put(json, "troubles", troubles);
    json_put(json, "silences", silences);
    put_if(json, "failed", health->failed);
    put_if(json, "held", health->hold_ends_ms && health->held);
    put_if(json, "hold_spent", health->hold_ends_ms && !health->held);
    put_if(json, "recovery_tried", health->recovery_tried);
    if (health->recovery_ban.mono_ms)
        json_put_int(json, "recovery_wall_ms", health->recovery_ban.wall_ms - RECOVERY_HOST_GAP_MS);
    if (identity->skew_ms)
        json_put_int(json, "skew_ms", identity->skew_ms);
    return json;
}

static void put_host(const struct host *host, struct batch *batch)
{
    json_t *record = host->spec.key ? host_json(&host->health) : json_object();
    json_put(record, "alarms", alarms_save(&host->health.alarms));
    batch_put(batch, record, HOST_KEY "/" HEALTH_RECORD_NAME, host->subcloud->name, host->name);
}

static void put_finding(const struct finding *finding, struct batch *batch)
{
    batch_put(batch, json_pack("{so}", "alarms", alarms_save(&finding->alarms)), FINDING_KEY,
              finding->subcloud->name, finding->name);
}

static void put_subcloud(const struct subcloud *subcloud, struct batch *batch)
{
    json_t *record = json_pack("{so}", "alarms", alarms_save(&subcloud->health.own_alarms));
    put_if(record, "dark", subcloud->health.dark);
    put_if(record, "returning", subcloud->health.returning);
    poll_save(subcloud->poll, record);
    put_if(record, "covered", subcloud->health.covered);
    batch_put(batch, record, SUBCLOUD_KEY "/" HEALTH_RECORD_NAME, subcloud->name);
}

void health_records_save(const struct subcloud *subcloud, struct batch *batch)
{
    INDEX_FOREACH(const struct host, host, &subcloud->hosts)
        put_host(host, batch);
    INDEX_FOREACH(const struct finding, finding, &subcloud->health.findings) {
        if (finding->alarms.count > 0)
            put_finding(finding, batch);
    }
    put_subcloud(subcloud, batch);
}

void subcloud_record_save(struct unsaved *unsaved, struct batch *batch)
{
    const struct subcloud *subcloud = CONTAINER_OF(unsaved, struct subcloud, health.unsaved);
    if (subcloud->health.record_holds_all)
        health_records_save(subcloud, batch);
    else
        put_subcloud(subcloud, batch);
}

void host_record_save(struct unsaved *unsaved, struct batch *batch)
{
    put_host(CONTAINER_OF(unsaved, struct host, health.unsaved), batch);
}

static void save_finding(struct unsaved *unsaved, struct batch *batch)
{
    put_finding(CONTAINER_OF(unsaved, struct finding, unsaved), batch);
}

void finding_record_update(struct core *core, struct finding *finding)
{
    finding->unsaved.save = save_finding;
    if (finding->alarms.count > 0)
        backlog_add(&core->backlog, &finding->unsaved);
    else
        backlog_forget(&core->backlog,
                       xasprintf(FINDING_KEY, finding->subcloud->name, finding->name));
}

void host_record_load(struct core *core, struct host *host, json_t *record)
{
    struct host_health *health = &host->health;
    int64_t now_ms = core_awake_ms(core);
    for (size_t i = 0; i < health->track_count; i++) {
        struct track *track = &health->tracks[i];
        track->trouble = get_hearing(json_object_get(record, "troubles"), track);
        track->silence = get_hearing(json_object_get(record, "silences"), track);
    }
    health->failed = json_get_flag(record, "failed");
    health->held = json_get_flag(record, "held");
    if (health->held)
        health->hold_ends_ms = now_ms + host->subcloud->group->spec.heartbeat.mnfa_timeout_ms;
    if (json_get_flag(record, "hold_spent"))
        health->hold_ends_ms = now_ms;
    health->recovery_tried = json_get_flag(record, "recovery_tried");
    int64_t recovered_wall_ms = json_get_int(record, "recovery_wall_ms", 0);
    if (recovered_wall_ms)
        health->recovery_ban =
            deadline_load(core, recovered_wall_ms + RECOVERY_HOST_GAP_MS, RECOVERY_HOST_GAP_MS);

    struct identity *identity = &health->identity;
    xstrset(&identity->boot_id, json_get_text(record, "boot_id"));
    xstrset(&identity->duplicate, json_get_text(record, "contest"));
    identity->duplicate_ends_ms = now_ms + REDIAL_LATE_MS + DUPLICATE_QUIET_MS;
    identity->skew_ms = json_get_int(record, "skew_ms", 0);
    alarms_load(core, &health->alarms, host->subcloud, json_object_get(record, "alarms"));
    health->record_hash = host_record_hash(host);
}

static struct index *alarms_of_check(struct core *core, struct subcloud *subcloud,
                                     const char *check)
{
    struct finding *finding = finding_for(subcloud, check);
    mark_finding_dirty(core, finding);
    return &finding->alarms;
}

void finding_record_load(struct core *core, struct subcloud *subcloud, const char *check,
                         json_t *record)
{
    alarms_load(core, alarms_of_check(core, subcloud, check), subcloud,
                json_object_get(record, "alarms"));
}

/* The NAME in "...KEY=NAME" or in "...KEY=NAME.OTHER=...", to be freed; or NULL. A name may have
 * dots, but no '='. */
static char *entity_part(const char *entity, const char *key)
{
    const char *start = strstr(entity, key);
    if (!start)
        return NULL;
    char *name = xstrndup(start + strlen(key), strcspn(start + strlen(key), "="));
    char *other = strchr(start + strlen(key), '=') ? strrchr(name, '.') : NULL;
    if (other)
        *other = '\0';
    return name;
}

/* Hosts' own records are loaded before their subcloud's. */
static bool has_own_record(const struct host *host)
{
    return host->health.record_hash != 0;
}

/* The index that owns the alarms of this entity; NULL for a host that has been saved since. The
 * subcloud takes those of a host that is gone, and clears them. */
static struct index *alarms_of_entity(struct core *core, struct subcloud *subcloud,
                                      const char *entity)
{
    char *name = entity_part(entity, ".host="), *check = entity_part(entity, ".resource=");
    struct host *host = name ? index_find(&subcloud->hosts, name) : NULL;
    struct index *alarms = host             ? &host->health.alarms
                           : check && !name ? alarms_of_check(core, subcloud, check)
                                            : &subcloud->health.own_alarms;
    free(name);
    free(check);
    return host && has_own_record(host) ? NULL : alarms;
}

static void load_hosts_within(struct core *core, struct subcloud *subcloud, json_t *hosts)
{
    INDEX_FOREACH(struct host, host, &subcloud->hosts) {
        if (!has_own_record(host))
            host_record_load(core, host, json_object_get(hosts, host->name));
    }
    subcloud->health.record_holds_all = true;
    backlog_add(&core->backlog, &subcloud->health.unsaved);
}

void subcloud_record_load(struct core *core, struct subcloud *subcloud, json_t *record)
{
    struct subcloud_health *health = &subcloud->health;
    json_t *hosts = json_object_get(record, "hosts"), *alarms = json_object_get(record, "alarms");
    health->quiet = health->dark = json_get_flag(record, "dark");
    health->returning = json_get_flag(record, "returning");
    poll_load(core, subcloud, record);
    if (json_get_flag(record, "covered"))
        isolation_restore(core, subcloud);
    for (size_t i = 0; i < json_array_size(alarms); i++) {
        json_t *alarm = json_array_get(alarms, i);
        const char *entity = json_get_text_or(alarm, "entity", "");
        struct index *owner = alarms_of_entity(core, subcloud, entity);
        if (owner)
            alarm_load(core, owner, subcloud, alarm);
    }
    if (hosts)
        load_hosts_within(core, subcloud, hosts);
    health->record_flags = subcloud_record_flags(subcloud);
}

unsigned subcloud_record_flags(const struct subcloud *subcloud)
{
    const struct subcloud_health *health = &subcloud->health;
    return (unsigned)(health->dark << 2 | health->returning << 1 | health->covered);
}

static void mix(uint64_t *hash, uint64_t value)
{
    *hash = rng_next(&(struct rng){*hash ^ value});
}

static void mix_text(uint64_t *hash, const char *text)
{
    uint64_t sum = 0;
    for (; text && *text; text++)
        sum = sum * 131 + (unsigned char)*text;
    mix(hash, sum);
}

uint64_t host_record_hash(const struct host *host)
{
    const struct host_health *health = &host->health;
    const bool flags[] = {
        health->held,   health->hold_ends_ms != 0,          health->recovery_tried,
        health->failed, health->identity.duplicate != NULL, health->identity.skew_ms != 0};
    uint64_t state = 1, hash = 0;
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        state = state << 1 | flags[i];
    for (size_t i = 0; i < health->track_count; i++)
        state = state << 4 | health->tracks[i].trouble << 2 | health->tracks[i].silence;
    mix(&hash, state);
    mix_text(&hash, health->identity.boot_id);
    return hash;
}
