/* Rules 0 and 3 for subclouds that are polled. */
#include <stdlib.h>

#include "rules/rules.h"

#include "core/health/poll.h"

/* Two polls must go unanswered, and each may be repeated once for a stall. */
#define DOWN_SHOWS_WITHIN_MS (2 * (POLL_INTERVAL_MS + 2 * (POLL_TIMEOUT_MS + 10 * SECOND_MS)))

static void check_alive(struct world *world, const struct polled_site *site,
                        const struct subcloud *subcloud)
{
    int64_t since_ms = max_ms(site->changed_ms, world->controller.long_stall_ends_ms);
    bool long_so =
        world->now_ms - max_ms(since_ms, world->controller.ready_ms) > DOWN_SHOWS_WITHIN_MS;
    REQUIRE(world, !subcloud->health.online || site->answered_ms,
            "rule 3: %s is online, but has never answered", site->name);
    REQUIRE(world, !long_so || subcloud->health.online != site->down,
            "rule 3: %s is long %s, and not shown so", site->name, site->down ? "down" : "up");
}

static void check_release(struct world *world, const struct polled_site *site,
                          const struct audit *audit)
{
    json_t *check = store_get(&world->store, "check/%s", audit->name);
    bool matches =
        site->seen_version == strtol(json_get_text(audit->check->spec.json, "version"), NULL, 10);
    REQUIRE(world, check, "%s is audited for a check that is not stored", site->name);
    REQUIRE(world,
            audit->status == STATUS_UNKNOWN ||
                (audit->subcloud->health.online && site->seen_version &&
                 matches == (audit->status == STATUS_IN_SYNC)),
            "rule 0: the release of %s is %s, against the evidence", site->name,
            status_names[audit->status]);
}

/* It falls due with about 120 days left. */
static void check_intermediate(struct world *world, const struct polled_site *site,
                               const struct audit *audit, const struct recount *recount)
{
    if (audit->status == STATUS_UNKNOWN || !recount->at_rest || world->controller.clock_set_ms)
        return;
    int64_t left_ms = site->seen_ends_wall_ms - world_true_wall_ms(world);
    REQUIRE(world,
            audit->status == STATUS_IN_SYNC ? left_ms > 120 * DAY_MS : left_ms < 121 * DAY_MS,
            "rule 0: the intermediate of %s is %s, against the evidence", site->name,
            status_names[audit->status]);
}

void rules_check_polled(struct world *world, const struct polled_site *site,
                        const struct subcloud *subcloud, struct recount *recount)
{
    enum status worst = subcloud->target.audits.count ? STATUS_IN_SYNC : STATUS_UNKNOWN;
    check_alive(world, site, subcloud);
    INDEX_FOREACH(const struct audit, audit, &subcloud->target.audits) {
        int subject = text_find(subject_names, audit->name);
        if (subject == RELEASE)
            check_release(world, site, audit);
        else
            check_intermediate(world, site, audit, recount);
        recount->checks[subject][audit->status]++;
        recount->pending += audit->pending.request != 0;
        worst = audit->status > worst ? audit->status : worst;
    }
    recount->totals.online += subcloud->health.online;
    recount->totals.sync[worst]++;
}
