/* Rules 0, 1, 2 and 6: status, roll-ups, the alarms that follow from them, and the schedule. */
#include "rules/rules.h"

/* The core waits this much past a probe's timeout at most: for the answer to travel, and once more
 * after a stall. */
#define ANSWER_WAIT_MAX_MS (11 * SECOND_MS)

/* Whether the agent's own rounds are all that the check needs. */
static bool is_left_to_agent(const struct pair *pair)
{
    const struct wish *wish = &pair->wish;
    return pair->kept.stands && (pair->seen.version == wish->version || pair->kept.watched ||
                                 wish->interval_ms <= wish->retry_max_ms * 9 / 10);
}

void rules_check_not_early(struct world *world, const struct machine *host, const struct pair *pair)
{
    const struct wish *wish = &pair->wish;
    bool lacks_note =
        pair->kept.excepted || world->now_ms - pair->kept.round_ms >= 2 * wish->interval_ms;
    if (pair->owed || pair->retimed || (pair->kept.stands && lacks_note))
        return;
    REQUIRE(world, !is_left_to_agent(pair),
            "rule 6: %s was asked of %s, whose agent runs it anyway", pair->audit->name,
            host->title);
    int64_t usual_ms =
        pair->failures > 0 ? backoff_ms(SECOND_MS, wish->retry_max_ms, pair->failures)
        : pair->seen.version == wish->version ? wish->interval_ms
                                              : min_ms(wish->interval_ms, wish->retry_max_ms);
    int64_t waited_ms = world->now_ms - pair->asked.at_ms;
    REQUIRE(world, waited_ms >= usual_ms * 2 / 3,
            "rule 1: %s on %s was audited again after only %s, for no reason of its own",
            pair->audit->name, host->title, duration_text(waited_ms).text);
}

static void check_not_late(struct world *world, const struct machine *host, const struct pair *pair)
{
    const struct wish *wish = &pair->wish;
    if (pair->asked.request) {
        int64_t from_ms =
            max_ms(pair->asked.at_ms + pair->asked.timeout_ms, world->controller.resume_ms);
        REQUIRE(world, world->now_ms <= from_ms + ANSWER_WAIT_MAX_MS,
                "rule 1: %s on %s has no deadline", pair->audit->name, host->title);
        return;
    }
    if (!pair->owed && is_left_to_agent(pair)) {
        REQUIRE(world,
                world->now_ms - pair->seen.at_ms <=
                    3 * wish->interval_ms + wish->timeout_ms + ANSWER_WAIT_MAX_MS,
                "rule 2: nothing is heard of %s on %s, and yet it is not asked for",
                pair->audit->name, host->title);
        return;
    }
    int64_t longest_ms = pair->owed           ? -1
                         : pair->failures > 0 ? wish->retry_max_ms
                         : pair->seen.version == wish->version
                             ? wish->interval_ms
                             : min_ms(wish->interval_ms, wish->retry_max_ms);
    REQUIRE(world, world->now_ms - pair->ended_ms <= longest_ms, "rule 2: %s on %s is overdue",
            pair->audit->name, host->title);
}

static enum status check_pair(struct world *world, const struct machine *host,
                              const struct pair *pair, struct recount *recount)
{
    recount->pending += pair->asked.request != 0;
    if (recount->at_rest && witness_is_possible(host, pair))
        check_not_late(world, host, pair);

    enum status status = witness_status(world, host, pair);
    /* A change is answered before timers fire, even those of facts that went stale in a stall. */
    if (!recount->at_rest && status == STATUS_UNKNOWN &&
        pair->audit->status_holds_until_ms <= world->now_ms)
        status = pair->audit->status;
    REQUIRE(world, pair->audit->status == status, "rule 0: %s on %s is %s, but should be %s",
            pair->audit->name, host->title, status_names[pair->audit->status],
            status_names[status]);
    return status;
}

static unsigned alarms_for(const struct pair *pair)
{
    bool failing = pair->failing || (pair->audited && !pair->wish.version);
    return (failing ? ALARM_BIT(ALARM_CHECK_FAILING) : 0) |
           (pair->conclusive == STATUS_OUT_OF_SYNC ? ALARM_BIT(ALARM_OUT_OF_SYNC) : 0);
}

#define NO_STATUS (-1)

/* Returns the subcloud's status for that check, or NO_STATUS if it applies to no host. */
static int check_subject(struct world *world, const struct site *site, enum subject subject,
                         unsigned active, struct recount *recount)
{
    int worst = NO_STATUS;
    unsigned wanted = 0;
    INDEX_FOREACH(struct machine, host, &site->machines) {
        struct pair *pair = &host->witness.pairs[subject];
        if (pair->audit) {
            worst = (int)max_ms(worst, check_pair(world, host, pair, recount));
            wanted |= alarms_for(pair);
        }
    }
    /* A deadline that passed in this very run gets its alarm in the next. */
    unsigned lagging = recount->at_rest ? 0 : ALARM_BIT(ALARM_CHECK_FAILING);
    REQUIRE(world, (active | lagging) == (wanted | lagging),
            "rule 3: the alarms of %s on %s do not follow its last conclusive verdicts",
            subject_names[subject], site->name);
    return worst;
}

/* The same for certificates, which have no witness but the calendar. */
static int check_certificates(struct world *world, const struct site *site, struct recount *recount)
{
    int worst = NO_STATUS;
    INDEX_FOREACH(const struct machine, host, &site->machines) {
        const struct host *held = host->declared.host;
        const struct audit *audit =
            held ? index_find(&held->target.audits, subject_names[CERTIFICATE]) : NULL;
        if (!audit)
            continue;
        rules_check_certificate(world, host, audit, recount);
        recount->pending += audit->pending.request != 0;
        worst = (int)max_ms(worst, audit->status);
    }
    return worst;
}

void rules_check_audits(struct world *world, const struct site *site,
                        const struct site_alarms *alarms, struct recount *recount)
{
    static const enum subject by_name[] = {CERTIFICATE, FIRMWARE, KUBE, MOTD, OPENSSL};
    const struct subcloud *subcloud = site->declared.subcloud;
    size_t rollups = 0;
    int worst = NO_STATUS;
    for (size_t i = 0; i < ARRAY_LEN(by_name); i++) {
        enum subject subject = by_name[i];
        int status = subject == CERTIFICATE
                         ? check_certificates(world, site, recount)
                         : check_subject(world, site, subject, alarms->checks[subject], recount);
        if (status == NO_STATUS)
            continue;
        const struct rollup *rollup =
            rollups < subcloud->rollups.count ? index_at(&subcloud->rollups, rollups) : NULL;
        REQUIRE(world, rollup && (int)rollup->status == status, "rule 0: %s on %s should be %s",
                subject_names[subject], site->name, status_names[status]);
        rollups++;
        recount->checks[subject][status]++;
        worst = (int)max_ms(worst, status);
    }
    enum status sync = worst == NO_STATUS ? STATUS_UNKNOWN : (enum status)worst;
    REQUIRE(world, subcloud->sync == sync && subcloud->rollups.count == rollups,
            "rule 0: %s should be %s, with %s", site->name, status_names[sync],
            count_of(rollups, "check").text);
    recount->totals.sync[sync]++;
}
