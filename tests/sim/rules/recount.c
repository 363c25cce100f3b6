/* What health and the backlog keep up to date piece by piece must be what a walk finds. */
#include "rules/rules.h"

#include <string.h>

#include "core/audit/findings.h"
#include "core/health/health.h"
#include "core/health/tally.h"
#include "core/model/state.h"

struct walk {
    struct world *world;
    const struct subcloud *subcloud;
    size_t symptoms, held, alarms;
    uint32_t tallies[TALLY_COUNT];
};

static bool has(const struct index *index, const char *name)
{
    return index_find(index, name) != NULL;
}

static void walk_audit(struct walk *walk, const struct audit *audit)
{
    const struct finding *finding = index_find(&walk->subcloud->health.findings, audit->name);
    unsigned filed = finding && !audit->host ? finding->own_symptoms : 0;
    for (size_t i = 0; finding && audit->host && i < SYMPTOM_COUNT; i++)
        filed |= (unsigned)has(&finding->hosts[i], audit->host->name) << i;
    REQUIRE(walk->world, filed == audit_symptoms(audit), "the finding of %s on %s is out of date",
            audit->name, walk->subcloud->name);
    walk->symptoms += (size_t)__builtin_popcount(filed);
}

static void walk_host(struct walk *walk, const struct host *host)
{
    const struct host_health *health = &host->health;
    size_t degrading = 0, enforced = 0;
    INDEX_FOREACH(const struct audit, audit, &host->target.audits) {
        bool drifts = audit_symptoms(audit) & 1U << SYMPTOM_DRIFT;
        degrading += drifts && audit->check->spec.degrade;
        enforced += drifts && audit->check->spec.enforce;
        walk_audit(walk, audit);
    }
    REQUIRE(walk->world, degrading == health->degrading.count && enforced == health->enforced.count,
            "the drift of %s/%s differs from a recount", walk->subcloud->name, host->name);

    unsigned tallies = host_tallies(host, walk->world->controller.core->awake.clock_ms);
    for (size_t i = 0; i < TALLY_COUNT; i++)
        walk->tallies[i] += tallies >> i & 1;
    walk->held += health->held;
    walk->alarms += health->alarms.count;
}

void rules_recount_backlog(struct world *world)
{
    const struct backlog *backlog = &world->controller.core->backlog;
    size_t count = 0;
    LIST_EACH(link, &backlog->waiting)
        count++;
    LIST_EACH(link, &backlog->in_flight)
        count++;
    REQUIRE(world, count == backlog->count, "the backlog's length differs from a recount");
}

void rules_recount_health(struct world *world, const struct subcloud *subcloud)
{
    const struct subcloud_health *health = &subcloud->health;
    const struct core *core = world->controller.core;
    if (!health_is_settled(core) || core->writer.state == WRITER_APPLYING)
        return;
    struct walk walk = {.world = world, .subcloud = subcloud, .alarms = health->own_alarms.count};
    INDEX_FOREACH(const struct audit, audit, &subcloud->target.audits)
        walk_audit(&walk, audit);
    INDEX_FOREACH(const struct host, host, &subcloud->hosts)
        walk_host(&walk, host);

    size_t filed = 0;
    INDEX_FOREACH(const struct finding, finding, &health->findings) {
        filed += (size_t)__builtin_popcount(finding->own_symptoms);
        for (size_t i = 0; i < SYMPTOM_COUNT; i++)
            filed += finding->hosts[i].count;
        walk.alarms += finding->alarms.count;
    }
    REQUIRE(world, filed == walk.symptoms, "a finding of %s has outlived an audit", subcloud->name);
    REQUIRE(world, walk.alarms == health->alarms.count, "an alarm of %s has no owner",
            subcloud->name);
    REQUIRE(world,
            memcmp(walk.tallies, health->tallies, sizeof(walk.tallies)) == 0 &&
                walk.held == health->held.count &&
                walk.tallies[TALLY_MISSING_TOGETHER] == health->missing_together.count,
            "the hosts of %s differ from a recount", subcloud->name);
}
