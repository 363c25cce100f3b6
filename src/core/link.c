#include "core/link.h"

#include "core/audit/schedule.h"
#include "core/audit/standing.h"
#include "core/health/advance.h"
#include "core/health/clock_vote.h"
#include "core/health/heartbeat.h"
#include "core/health/link_budget.h"
#include "core/health/link_state.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/step.h"
#include "core/rollout/step_lease.h"
#include "core/rollout/target.h"

static struct link *link_by_id(const struct core *core, uint64_t id)
{
    struct link *link;
    HASH_FIND(hh, core->links, &id, sizeof(id), link);
    return link;
}

/* The way in for each report about a link. NULL if the core has dropped the link. */
static struct link *link_find(struct core *core, uint64_t id, struct instant now)
{
    core_advance(core, now);
    return link_by_id(core, id);
}

void link_repeat_settings(struct core *core)
{
    for (struct link *link = core->links; link; link = link->hh.next) {
        if (!link->host->subcloud->group->spec.heartbeat.networks)
            continue;
        link->settings_hash = 0;
        link_configure(core, link);
    }
}

const struct host *link_authenticate(const struct core *core, const struct hello *hello,
                                     struct error *err)
{
    const struct host *host = fleet_host(&core->fleet, hello->subcloud, hello->host, err);
    if (host && host->spec.key && text_equal(host->spec.key, hello->key))
        return host;
    error_as(err, ERROR_DENIED,
             "this key is not registered for %s/%s: the host was deleted; to bring it back, empty "
             "the agent's state folder and join with a new token",
             hello->subcloud, hello->host);
    return NULL;
}

int link_open(struct core *core, uint64_t id, const struct hello *hello, struct instant now,
              struct error *err)
{
    core_advance(core, now);
    const struct host *host = link_authenticate(core, hello, err);
    if (!host)
        return -1;
    return link_admit(core, id, (struct host *)host, hello,
                      err); /* It is const only to adapters. */
}

void link_failed(struct core *core, uint64_t id, const char *why, struct instant now)
{
    struct link *link = link_find(core, id, now);
    if (link)
        link_lose(core, link, why);
}

void link_pulse(struct core *core, uint64_t id, uint64_t counter, struct instant now)
{
    struct link *link = link_find(core, id, now);
    if (link && counter >= link->next_pulse) {
        link->next_pulse = counter + 1;
        health_hear(core, link->host, &link->host->health.tracks[0]);
    }
}

void link_network_pulse(struct core *core, const char *subcloud, const char *name,
                        const char *network, struct instant now)
{
    core_advance(core, now);
    const struct subcloud *owner = index_find(&core->fleet.subclouds, subcloud);
    struct host *host = owner ? index_find(&owner->hosts, name) : NULL;
    struct track *track = host ? health_track(host, network) : NULL;
    if (track && track != &host->health.tracks[0])
        health_hear(core, host, track);
}

void link_clock(struct core *core, uint64_t id, int64_t wall_ms, struct instant now)
{
    struct link *link = link_find(core, id, now);
    if (!link)
        return;
    /* A reading that waited out a stall of ours looks slow by up to that long. It is said only
     * once, so it cannot be ignored, and gets the benefit of the doubt. */
    const struct awake_clock *awake = &core->awake;
    if (core->now.mono_ms < awake->stalled_ms + SECOND_MS && wall_ms > 0 &&
        wall_ms < core->now.wall_ms)
        wall_ms = min_ms(wall_ms + awake->stall_length_ms, core->now.wall_ms);
    wall_clock_hear(core, link->host, wall_ms);
    mark_host_dirty(core, link->host);
}

static struct audit *find_audit(struct core *core, uint64_t id, const char *check,
                                struct instant now)
{
    struct link *link = link_find(core, id, now);
    return link && check ? index_find(&link->host->target.audits, check) : NULL;
}

void link_probe_result(struct core *core, uint64_t id, const struct probe_result *result,
                       struct instant now)
{
    struct audit *audit = find_audit(core, id, result->check, now);
    if (!audit)
        return;
    if (audit->standing != STANDING_NOT) /* The agent has chosen to have it judged again. */
        link_charge_probe(core, audit);
    audit_take_result(core, audit, result);
}

void link_probe_note(struct core *core, uint64_t id, const struct probe_note *note,
                     struct instant now)
{
    struct link *link = link_find(core, id, now);
    if (link)
        standing_take_note(core, &link->host->target, note);
}

void link_fix_result(struct core *core, uint64_t id, const struct fix_result *result,
                     struct instant now)
{
    const struct link *link = link_find(core, id, now);
    if (link && link->host->target.step)
        step_take_result(core, link->host->target.step, result);
}

void link_lease_report(struct core *core, uint64_t id, const struct lease_report *report,
                       struct instant now)
{
    const struct link *link = link_find(core, id, now);
    if (link && link->host->target.step)
        lease_take_report(core, link->host->target.step, report);
}

static bool has_probe_coming(const struct core *core, const struct audit *audit)
{
    return audit->pending.request ? audit->ask_again : audit->due_ms <= core->now.mono_ms;
}

void link_noticed_change(struct core *core, uint64_t id, const char *check, struct instant now)
{
    struct audit *audit = find_audit(core, id, check, now);
    if (!audit)
        return;
    if (audit_is_possible(audit) && !has_probe_coming(core, audit))
        link_charge_probe(core, audit);
    audit_soon(core, audit);
}

static int64_t period_ms(const struct host *host)
{
    return host->subcloud->group->spec.heartbeat.period_ms;
}

/* Count traffic as a pulse, but not with each read: the track takes each one for a period's
 * pulse. */
static void hear_traffic(struct core *core, struct host *host)
{
    struct track *track = &host->health.tracks[0];
    if (core_awake_ms(core) - track->heard_ms >= period_ms(host) / 2)
        health_hear(core, host, track);
}

int64_t link_carried(struct core *core, uint64_t id, const struct link_traffic *traffic,
                     struct instant now)
{
    struct link *link = link_find(core, id, now);
    if (!link || traffic->bytes == 0)
        return 0;
    hear_traffic(core, link->host);
    if (traffic->busy_until_ms > link->busy_until_ms || traffic->busy_until_ms > now.mono_ms)
        step_excuse_busy_link(core, &link->host->target);
    link->busy_until_ms = traffic->busy_until_ms;

    /* Leaving the link unread for longer would be taken for silence. */
    return min_ms(link_charge_ms(core, link->host, traffic), period_ms(link->host) / 2);
}

bool link_delay_fix(struct core *core, uint64_t id, const char *fix_id, int64_t delay_ms,
                    struct instant now)
{
    const struct link *link = link_find(core, id, now);
    struct step *step = link ? target_fixing_step(&link->host->target, fix_id) : NULL;
    if (step)
        step_delay_fix(step, delay_ms);
    return step != NULL;
}

const struct audit *link_fix_audit(const struct core *core, uint64_t id, const char *fix_id)
{
    const struct link *link = link_by_id(core, id);
    const struct step *step = link ? target_fixing_step(&link->host->target, fix_id) : NULL;
    bool of_check = step && step->stage == STAGE_CHECK;
    return of_check ? task_audit(&link->host->target, step_task(step)) : NULL;
}

bool link_has_network(const struct host *host, const char *network)
{
    return health_track(host, network) != NULL;
}

bool link_is_awaited(const struct core *core, const struct host *host)
{
    return health_awaits_host(core, host);
}
