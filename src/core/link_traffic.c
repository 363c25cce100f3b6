/* Bulk on a link. It is a sign of life, it excuses the answers that wait behind it, and it is paid
 * for from a budget, so that one agent cannot take the controller from the others. */
#include "base/json_size.h"
#include "core/link.h"
#include "core/rollout_engine.h"

/* What each uses of a budget that grows by a second each second: a megabyte, 16,000 frames or
 * 31,000 values. */
#define BYTE_US 1
#define FRAME_US 64
#define VALUE_US 32
#define SAVINGS_MAX_US 4000000
#define DEBT_MAX_US 4000000

static int64_t period_ms(const struct host *host)
{
    return host->subcloud->group->spec.heartbeat.period_ms;
}

/* Not for each read: the track takes each hearing for one period's pulse. */
static void hear(struct core *core, struct host *host)
{
    struct track *track = &host->health.tracks[0];
    if (core_attentive_ms(core) - track->heard_ms >= period_ms(host) / 2)
        health_hear(core, host, track);
}

/* Returns by how long the host is now over its budget. */
static int64_t charge_ms(struct core *core, struct host *host, const struct link_traffic *traffic)
{
    int64_t now_us = core->now.mono_ms * 1000, *paid_off_us = &host->health.links.paid_off_us;
    int64_t cost_us = (int64_t)(traffic->bytes * BYTE_US + traffic->frames * FRAME_US +
                                traffic->values * VALUE_US);
    *paid_off_us =
        min_ms(max_ms(*paid_off_us, now_us - SAVINGS_MAX_US) + cost_us, now_us + DEBT_MAX_US);
    return max_ms(*paid_off_us - now_us, 0) / 1000;
}

void link_charge_probe(struct core *core, const struct audit *audit)
{
    struct json_size size = json_size_of(audit->binding->input);
    charge_ms(core, audit->host,
              &(struct link_traffic){.bytes = size.bytes, .frames = 1, .values = size.values});
}

static struct step *step_of(const struct core *core, const struct host *host)
{
    return rollouts_holder(core, host->subcloud->name, host->name);
}

/* A step waits for the first audits after its ticket as long as those wait for the line. */
static void excuse_step(struct core *core, const struct host *host)
{
    struct step *step = step_of(core, host);
    if (!step || step->activity == ACTIVITY_FIXING)
        return;
    INDEX_FOREACH(const struct audit, audit, &host->audits) {
        if (!audit->pending.request || audit_is_answered(audit, step->ticket))
            continue;
        int64_t due_ms = step_answer_due_ms(core, audit);
        step->deadline_ms = max_ms(step->deadline_ms, due_ms);
        step->verdict_due_ms = max_ms(step->verdict_due_ms, due_ms);
    }
}

int64_t link_carried(struct core *core, uint64_t id, const struct link_traffic *traffic,
                     struct instant now)
{
    struct link *link = link_find(core, id, now);
    if (!link || traffic->bytes == 0)
        return 0;
    hear(core, link->host);
    if (traffic->busy_until_ms > link->busy_until_ms || traffic->busy_until_ms > now.mono_ms)
        excuse_step(core, link->host);
    link->busy_until_ms = traffic->busy_until_ms;

    /* A longer rest would be taken for silence. */
    return min_ms(charge_ms(core, link->host, traffic), period_ms(link->host) / 2);
}

bool link_delay_fix(struct core *core, uint64_t id, const char *fix_id, int64_t delay_ms,
                    struct instant now)
{
    const struct link *link = link_find(core, id, now);
    struct step *step = link ? step_of(core, link->host) : NULL;
    if (!step || step->activity != ACTIVITY_FIXING || !text_equal(step->stored.fix_id, fix_id))
        return false;
    step->deadline_ms += delay_ms;
    return true;
}
