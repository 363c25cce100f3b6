#include "core/health/isolation.h"

#include "core/model/dirty.h"
#include "core/model/state.h"

/* Subclouds that fall silent within this time of each other do so "at once". A group with slow
 * heartbeats gets longer. */
#define RECENT_MIN_MS (30 * SECOND_MS)

static void set_recent(struct isolation *isolation, struct subcloud_health *health, bool recent)
{
    isolation->recent_count -= list_is_linked(&health->recent_link);
    isolation->recent_count += recent;
    if (recent)
        list_append(&isolation->recent, &health->recent_link);
    else
        list_remove(&health->recent_link);
}

static void cover(struct isolation *isolation, struct subcloud_health *health)
{
    isolation->covered += !health->covered;
    health->covered = true;
    if (isolation->covered > isolation->covered_peak)
        isolation->covered_peak = isolation->covered;
}

static void uncover(struct isolation *isolation, struct subcloud_health *health, int64_t now_ms)
{
    if (!health->covered)
        return;
    health->covered = false;
    isolation->covered--;
    /* Most are back, so the way is open. The rest get time to redial and then answer for
     * themselves. */
    if (isolation->covered <= isolation->covered_peak / 2)
        isolation->ends_ms = min_ms(now_ms + redial_allowance_ms(now_ms - isolation->began_ms),
                                    isolation->began_ms + ISOLATION_MAX_MS);
}

static void begin_isolation(struct isolation *isolation, int64_t now_ms)
{
    isolation->active = true;
    isolation->covered_peak = 0;
    isolation->began_ms = now_ms;
    isolation->ends_ms = now_ms + ISOLATION_MAX_MS;
}

int64_t isolation_note(struct core *core, struct subcloud *subcloud, bool watched, bool quiet)
{
    struct isolation *isolation = &core->isolation;
    struct subcloud_health *health = &subcloud->health;
    const struct heartbeat_spec *spec = &subcloud->group->spec.heartbeat;
    int64_t now_ms = core_awake_ms(core);

    isolation->watched -= health->watched;
    isolation->watched += watched;
    health->watched = watched;
    if (quiet && !health->quiet)
        health->recent_ends_ms =
            now_ms + max_ms(RECENT_MIN_MS, 2 * spec->fail_after * spec->period_ms);
    health->quiet = quiet;

    bool recent = watched && quiet && now_ms < health->recent_ends_ms;
    set_recent(isolation, health, recent);
    if (isolation->active && recent)
        cover(isolation, health);
    else if (!isolation->active || !watched || (!quiet && !health->dark))
        uncover(isolation, health, now_ms);
    return recent ? health->recent_ends_ms : NEVER;
}

void isolation_leave(struct core *core, struct subcloud *subcloud)
{
    isolation_note(core, subcloud, false, false);
}

void isolation_restore(struct core *core, struct subcloud *subcloud)
{
    if (!core->isolation.active)
        begin_isolation(&core->isolation, core_awake_ms(core));
    cover(&core->isolation, &subcloud->health);
}

static void end_isolation(struct core *core)
{
    struct isolation *isolation = &core->isolation;
    isolation->active = false;
    /* The subclouds that are still silent must not start another isolation. */
    while (!list_is_empty(&isolation->recent)) {
        struct subcloud_health *health =
            CONTAINER_OF(isolation->recent.next, struct subcloud_health, recent_link);
        health->recent_ends_ms = 0;
        set_recent(isolation, health, false);
    }
    mark_all_health_dirty(core);
}

static bool any_recent_is_dark(const struct isolation *isolation)
{
    LIST_EACH(link, &isolation->recent) {
        if (CONTAINER_OF(link, struct subcloud_health, recent_link)->dark)
            return true;
    }
    return false;
}

void isolation_assess(struct core *core)
{
    struct isolation *isolation = &core->isolation;
    int64_t now_ms = core_awake_ms(core);
    if (isolation->active) {
        if (isolation->covered == 0 || now_ms >= isolation->ends_ms)
            end_isolation(core);
    } else if (isolation->recent_count >= ISOLATION_SUBCLOUDS_MIN &&
               isolation->recent_count > isolation->watched / 2 && any_recent_is_dark(isolation)) {
        begin_isolation(isolation, now_ms);
        LIST_EACH(link, &isolation->recent) {
            struct subcloud *subcloud = CONTAINER_OF(link, struct subcloud, health.recent_link);
            cover(isolation, &subcloud->health);
            mark_health_dirty(core, subcloud);
        }
    }
}
