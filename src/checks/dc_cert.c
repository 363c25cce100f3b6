/* The kind `dc-cert`: the certificate by which a site is known to the controller. No input.
 * Facts: "from" and "until" in wall milliseconds, the "issuer"'s name, and optionally a "problem"
 * in words. From a StarlingX subcloud: those of chain.h, for what its sysinv serves. */
#include <stdio.h>

#include "checks/chain.h"
#include "checks/kinds.h"

#define OVERDUE_PERCENT 85 /* Of its life. Renewal is due well before. */
#define DATE_MAX_WALL_MS (100 * DURATION_MAX_MS)
#define SERVED_WARN_BEFORE_MS (15 * DAY_MS) /* StarlingX renews 30 days before the end. */

static const struct field fields[] = {{0}};

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)spec;
    if (json_object_get(facts, "leaf")) {
        chain_judge(facts, SERVED_WARN_BEFORE_MS, wall_ms, verdict);
        return;
    }
    int64_t from_ms = json_get_int(facts, "from", 0), until_ms = json_get_int(facts, "until", 0);
    const char *issuer = json_get_text(facts, "issuer"), *problem = json_get_text(facts, "problem");
    if (!issuer || from_ms <= 0 || until_ms < from_ms || until_ms > DATE_MAX_WALL_MS) {
        verdict_garbled(verdict);
        return;
    }
    int64_t overdue_ms = from_ms + (until_ms - from_ms) / 100 * OVERDUE_PERCENT;
    struct phrase until = time_text(until_ms);
    verdict->expires_wall_ms = until_ms;
    snprintf(verdict->certificate, sizeof(verdict->certificate), "identity from %s", issuer);
    snprintf(verdict->expected, sizeof(verdict->expected), "renewed by %s",
             time_text(overdue_ms).text);
    snprintf(verdict->seen, sizeof(verdict->seen), "valid until %s", until.text);

    if (wall_ms >= until_ms) {
        verdict->expiry = EXPIRY_PAST;
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "expired: the certificate ran out on %s",
                     until.text);
    } else if (wall_ms >= overdue_ms) {
        verdict->expiry = EXPIRY_SOON;
        verdict->valid_until_wall_ms = until_ms;
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "expiring: the certificate is overdue for renewal, and runs out on %s",
                     until.text);
    } else {
        verdict->valid_until_wall_ms = overdue_ms;
        verdict_give(verdict, STATUS_IN_SYNC, "the certificate is from \"%s\" and runs out on %s",
                     issuer, until.text);
    }
    if (problem)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%s", problem);
}

const struct check_kind dc_cert_kind = {
    .name = DC_CERT_CHECK,
    .fields = fields,
    .places = CHECK_ON_AGENT | CHECK_THROUGH_SITE,
    .built_in = DC_CERT_CHECK,
    .expires_offline = true,
    .judge = judge,
};
