#include "core/health/health_record.h"

#include "base/rng.h"
#include "core/health/alarm_round.h"
#include "core/health/identity.h"
#include "core/health/isolation.h"
#include "core/health/poll.h"
#include "core/health/recovery.h"
#include "core/model/awake_clock.h"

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

void health_record_save(struct unsaved *unsaved, struct batch *batch)
{
    const struct subcloud *subcloud = CONTAINER_OF(unsaved, struct subcloud, health.unsaved);
    json_t *hosts = json_object();
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (host->spec.key)
            json_put(hosts, host->name, host_json(&host->health));
    }
    json_t *record =
        json_pack("{so so}", "hosts", hosts, "alarms", alarms_save(&subcloud->health.alarms));
    put_if(record, "dark", subcloud->health.dark);
    put_if(record, "returning", subcloud->health.returning);
    poll_save(subcloud->poll, record);
    put_if(record, "covered", subcloud->health.covered);
    batch_put(batch, record, SUBCLOUD_KEY "/" HEALTH_RECORD_NAME, subcloud->name);
}

static void load_host(struct core *core, struct host *host, json_t *json)
{
    struct host_health *health = &host->health;
    int64_t now_ms = core_awake_ms(core);
    for (size_t i = 0; i < health->track_count; i++) {
        struct track *track = &health->tracks[i];
        track->trouble = get_hearing(json_object_get(json, "troubles"), track);
        track->silence = get_hearing(json_object_get(json, "silences"), track);
    }
    health->failed = json_get_flag(json, "failed");
    if (json_get_flag(json, "held"))
        health->hold_ends_ms = now_ms + host->subcloud->group->spec.heartbeat.mnfa_timeout_ms;
    if (json_get_flag(json, "hold_spent"))
        health->hold_ends_ms = now_ms;
    health->recovery_tried = json_get_flag(json, "recovery_tried");
    int64_t recovered_wall_ms = json_get_int(json, "recovery_wall_ms", 0);
    if (recovered_wall_ms)
        health->recovery_ban =
            deadline_load(core, recovered_wall_ms + RECOVERY_HOST_GAP_MS, RECOVERY_HOST_GAP_MS);

    struct identity *identity = &health->identity;
    xstrset(&identity->boot_id, json_get_text(json, "boot_id"));
    xstrset(&identity->duplicate, json_get_text(json, "contest"));
    identity->duplicate_ends_ms = now_ms + REDIAL_LATE_MS + DUPLICATE_QUIET_MS;
    identity->skew_ms = json_get_int(json, "skew_ms", 0);
}

void health_record_load(struct core *core, struct subcloud *subcloud, json_t *record)
{
    struct subcloud_health *health = &subcloud->health;
    INDEX_FOREACH(struct host, host, &subcloud->hosts)
        load_host(core, host, json_object_get(json_object_get(record, "hosts"), host->name));
    health->quiet = health->dark = json_get_flag(record, "dark");
    health->returning = json_get_flag(record, "returning");
    poll_load(core, subcloud, record);
    if (json_get_flag(record, "covered"))
        isolation_restore(core, subcloud);
    alarms_load(core, &health->alarms, subcloud, json_object_get(record, "alarms"));
    health->record_hash = health_record_hash(subcloud);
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

uint64_t health_record_hash(const struct subcloud *subcloud)
{
    const struct subcloud_health *overall = &subcloud->health;
    uint64_t hash = 0; /* And 0 it stays while there is nothing to store. */
    if (subcloud->poll && subcloud->poll->down)
        mix(&hash, overall->covered);
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        const struct host_health *health = &host->health;
        const bool flags[] = {overall->dark,
                              overall->returning,
                              overall->covered,
                              health->held,
                              health->hold_ends_ms != 0,
                              health->recovery_tried,
                              health->failed,
                              health->identity.duplicate != NULL,
                              health->identity.skew_ms != 0};
        uint64_t state = 1;
        for (size_t i = 0; i < ARRAY_LEN(flags); i++)
            state = state << 1 | flags[i];
        for (size_t i = 0; i < health->track_count; i++)
            state = state << 4 | health->tracks[i].trouble << 2 | health->tracks[i].silence;
        mix(&hash, state);
        mix_text(&hash, health->identity.boot_id);
    }
    return hash;
}
