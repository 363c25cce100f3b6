/* What the controller may do with its own clock, once its agents have had their say. */
#include "rules/rules.h"

#define NOTICE_MAX_MS SECOND_MS
#define PERIOD_MAX_MS (5 * SECOND_MS) /* In any run that sets the clock. */
#define ALARM_MAX_MS (5 * SECOND_MS)

/* Whether, for that long, most hosts and at least two have been connected and told the true time.
 */
static bool truth_is_known(const struct world *world, int64_t for_ms)
{
    int64_t since_ms = world->now_ms - for_ms;
    size_t hosts = 0, truthful = 0;
    EACH_MACHINE(host, world) {
        const struct witness *witness = &host->witness;
        hosts += host->declared.host != NULL;
        truthful += witness->connection && witness->truthful && witness->told_ms <= since_ms;
    }
    return truthful >= 2 && 2 * truthful > hosts && world->controller.resume_ms <= since_ms &&
           world->declared.changed_ms <= since_ms;
}

void rules_check_signing(struct world *world, const struct machine *host)
{
    REQUIRE(world, !world->controller.clock_ahead_ms || !truth_is_known(world, NOTICE_MAX_MS),
            "%s gets a certificate from a clock that the agents contradict", host->title);
}

void rules_check_clock(struct world *world, const struct recount *recount)
{
    const struct controller *controller = &world->controller;
    bool alarmed = recount->own_alarms & ALARM_BIT(ALARM_CONTROLLER_CLOCK);
    /* A controller with nothing to do looks at its clock once a period. */
    int64_t noticed_ms = controller->clock_set_ms + PERIOD_MAX_MS;
    if (alarmed != (controller->clock_ahead_ms != 0) && world->now_ms - noticed_ms > ALARM_MAX_MS)
        REQUIRE(world, !truth_is_known(world, ALARM_MAX_MS), "the controller's clock is %s",
                alarmed ? "right, and has an alarm" : "wrong, and has no alarm");
}

void rules_check_certificate(struct world *world, const struct machine *host,
                             const struct audit *audit, const struct recount *recount)
{
    if (audit->status == STATUS_UNKNOWN || !audit->expires_wall_ms || !recount->at_rest ||
        !truth_is_known(world, NOTICE_MAX_MS))
        return;
    bool expired = world_true_wall_ms(world) >= audit->expires_wall_ms;
    REQUIRE(world,
            expired == (audit->expiry == EXPIRY_PAST) &&
                !(expired && audit->status == STATUS_IN_SYNC),
            "rule 0: the certificate of %s is judged by a wrong date", host->title);
}
