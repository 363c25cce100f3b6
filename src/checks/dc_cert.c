/* The kind `dc-cert`: the certificate by which a subcloud is known to the controller. No input.
 * Facts: "from" and "until" in wall milliseconds, the "issuer"'s name, and optionally a "problem"
 * in words. From a StarlingX subcloud: those of chain.h, for what its sysinv serves. If it has an
 * `issuer`, that root alone is trusted, and they also have
 *   root           {name, from, until}
 *   intermediate   the same for the served CA that signed the leaf, if any; with "of_another" if it
 *                  bears the name of another subcloud
 * or else, if that secret is of no use, the reason as "bad_issuer". */
#include <stdio.h>
#include <stdlib.h>

#include "checks/chain.h"
#include "checks/judge.h"
#include "checks/kinds.h"

/* A certificate is overdue after this much of its life. Renewal is due well before. */
#define OVERDUE_PERCENT 85
/* A later date from a peer makes no sense, and could overflow what is computed from it. */
#define DATE_MAX_WALL_MS (100 * DURATION_MAX_MS)
#define SERVED_WARN_BEFORE_MS (15 * DAY_MS) /* StarlingX renews 30 days before the end. */

/* An intermediate that has run out cannot be replaced from afar, so what is left of it when it
 * falls due is the longest outage that a subcloud survives. The subcloud itself alarms at 30 days.
 */
#define RENEW_WITH_PERCENT_LEFT 33
#define RENEW_BEFORE_MIN_MS (35 * DAY_MS)

static const struct field fields[] = {{0}};

/* When the intermediate is due for renewal, or NEVER if its dates make no sense. */
static int64_t due_wall_ms(json_t *intermediate)
{
    int64_t from_ms = json_get_int(intermediate, "from", 0);
    int64_t until_ms = json_get_int(intermediate, "until", 0);
    if (from_ms <= 0 || until_ms < from_ms || until_ms > DATE_MAX_WALL_MS)
        return NEVER;
    return until_ms -
           max_ms((until_ms - from_ms) / 100 * RENEW_WITH_PERCENT_LEFT, RENEW_BEFORE_MIN_MS);
}

/* Judge the intermediate's age, for a chain that is in sync as far as any client can tell. */
static void judge_age(json_t *intermediate, int64_t wall_ms, struct verdict *verdict)
{
    int64_t due_ms = due_wall_ms(intermediate);
    struct phrase until = chain_date_text(json_get_int(intermediate, "until", 0));
    if (wall_ms < due_ms) {
        verdict->valid_until_wall_ms = min_ms(verdict->valid_until_wall_ms, due_ms);
        return;
    }
    verdict->routine = verdict->only_aged = true;
    verdict_give(verdict, STATUS_OUT_OF_SYNC,
                 "due for renewal: the intermediate \"%s\" runs out on %s",
                 json_get_text_or(intermediate, "name", ""), until.text);
    snprintf(verdict->expected, sizeof(verdict->expected), "renewed on %s",
             chain_date_text(due_ms).text);
    snprintf(verdict->seen, sizeof(verdict->seen), "valid until %s", until.text);
}

/* A new intermediate also brings a new leaf, but neither can outlast the root. */
static void judge_expiring(json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    json_t *root = json_object_get(facts, "root");
    int64_t root_ends_ms = json_get_int(root, "until", 0);
    verdict->only_aged = true;
    if (root_ends_ms > verdict->certificate.expires_wall_ms)
        return;
    verdict->beyond_fix = wall_ms < due_wall_ms(json_object_get(facts, "intermediate"));
    verdict_give(verdict, STATUS_OUT_OF_SYNC,
                 "%s: the root \"%s\" %s out on %s; put a renewed one in the `issuer` secret",
                 verdict->certificate.expiry == EXPIRY_PAST ? "expired" : "expiring",
                 json_get_text_or(root, "name", ""),
                 verdict->certificate.expiry == EXPIRY_PAST ? "ran" : "runs",
                 chain_date_text(verdict->certificate.expires_wall_ms).text);
}

/* With no path to a root, chain_judge() has gone by the leaf alone. */
static void note_end_of_intermediate(json_t *intermediate, int64_t wall_ms, struct verdict *verdict)
{
    int64_t until_ms = json_get_int(intermediate, "until", 0);
    if (due_wall_ms(intermediate) != NEVER && until_ms < verdict->certificate.expires_wall_ms)
        chain_note_expiry(json_get_text_or(intermediate, "name", ""),
                          until_ms - SERVED_WARN_BEFORE_MS, until_ms, wall_ms, verdict);
}

/* A subcloud that was moved to a root which is about to expire would soon be out of reach for
 * good. */
static void judge_another_root(json_t *root, bool is_namesake, int64_t wall_ms,
                               struct verdict *verdict)
{
    const char *name = json_get_text_or(root, "name", "");
    int64_t until_ms = json_get_int(root, "until", 0);
    if (until_ms > wall_ms + SERVED_WARN_BEFORE_MS) {
        verdict->valid_until_wall_ms =
            min_ms(verdict->valid_until_wall_ms, until_ms - SERVED_WARN_BEFORE_MS);
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "another root: the chain does not end at \"%s\", the root of its `issuer`%s; "
                     "correct that secret, or move the subcloud with a rollout of dc-cert",
                     name, is_namesake ? ", but at one of the same name" : "");
    } else {
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "another root: the chain does not end at \"%s\", the root of its `issuer`, "
                     "which is valid only until %s; put a renewed one in that secret",
                     name, chain_date_text(until_ms).text);
    }
    verdict_add_expected_seen(verdict, "a chain to its issuer's root", "a chain to another");
}

/* An untrusted chain gets no automatic fix. One wrong secret would move the whole fleet to its
 * root. And a server that sends no intermediate would not send ours either, and would then be out
 * of reach. */
static void judge_untrusted(json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    json_t *end = json_object_get(facts, "dead_end");
    bool sends_none = json_get_int(end, "depth", 1) == 1 && !json_get_flag(end, "self_signed");
    verdict->beyond_fix = true;
    note_end_of_intermediate(json_object_get(facts, "intermediate"), wall_ms, verdict);
    if (!sends_none && !json_get_text(end, "flaw"))
        judge_another_root(json_object_get(facts, "root"), json_get_flag(end, "namesake"), wall_ms,
                           verdict);
}

/* The chain's own verdict follows, since it tells how long there is to mend the secret. */
static void judge_bad_issuer(json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    chain_judge(facts, SERVED_WARN_BEFORE_MS, wall_ms, verdict);
    if (verdict->status == STATUS_UNKNOWN)
        return;
    char *of_chain = xstrdup(verdict->reason);
    verdict->beyond_fix = true;
    verdict_give(verdict, STATUS_OUT_OF_SYNC, "bad issuer: %.280s (%s)",
                 json_get_text(facts, "bad_issuer"), of_chain);
    verdict_add_expected_seen(verdict, "a root and its key", "no usable issuer");
    free(of_chain);
}

static void judge_issued(json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    json_t *intermediate = json_object_get(facts, "intermediate");
    if (!chain_judge(facts, SERVED_WARN_BEFORE_MS, wall_ms, verdict)) {
        if (verdict->status == STATUS_OUT_OF_SYNC)
            judge_untrusted(facts, wall_ms, verdict);
    } else if (!intermediate || json_get_flag(intermediate, "of_another")) {
        const char *signer = intermediate ? json_get_text_or(intermediate, "name", "") : "the root";
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "wrong intermediate: the endpoint's certificate was signed by %s, not by an "
                     "intermediate of its own",
                     signer);
        verdict_add_expected_seen(verdict, "its own intermediate", signer);
    } else if (due_wall_ms(intermediate) == NEVER) {
        verdict_garbled(verdict);
    } else if (verdict->status == STATUS_IN_SYNC) {
        judge_age(intermediate, wall_ms, verdict);
    } else if (verdict->certificate.expiry != EXPIRY_NONE && !json_object_get(facts, "not_for")) {
        judge_expiring(facts, wall_ms, verdict);
    } else { /* The subcloud chooses the leaf's name and start. */
        verdict->beyond_fix = true;
    }
}

static void judge_agent(json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    int64_t from_ms = json_get_int(facts, "from", 0), until_ms = json_get_int(facts, "until", 0);
    const char *issuer = json_get_text(facts, "issuer"), *problem = json_get_text(facts, "problem");
    if (!issuer || from_ms <= 0 || until_ms < from_ms || until_ms > DATE_MAX_WALL_MS) {
        verdict_garbled(verdict);
        return;
    }
    int64_t overdue_ms = from_ms + (until_ms - from_ms) / 100 * OVERDUE_PERCENT;
    struct phrase until = time_text(until_ms);
    verdict->certificate.expires_wall_ms = until_ms;
    snprintf(verdict->certificate.name, sizeof(verdict->certificate.name), "identity from %s",
             issuer);
    snprintf(verdict->expected, sizeof(verdict->expected), "renewed by %s",
             time_text(overdue_ms).text);
    snprintf(verdict->seen, sizeof(verdict->seen), "valid until %s", until.text);

    if (wall_ms >= until_ms) {
        verdict->certificate.expiry = EXPIRY_PAST;
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "expired: the certificate ran out on %s",
                     until.text);
    } else if (wall_ms >= overdue_ms) {
        verdict->certificate.expiry = EXPIRY_SOON;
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

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)spec;
    if (json_object_get(facts, "root"))
        judge_issued(facts, wall_ms, verdict);
    else if (json_get_text(facts, "bad_issuer"))
        judge_bad_issuer(facts, wall_ms, verdict);
    else if (json_object_get(facts, "leaf"))
        chain_judge(facts, SERVED_WARN_BEFORE_MS, wall_ms, verdict);
    else
        judge_agent(facts, wall_ms, verdict);
}

const struct check_kind dc_cert_kind = {
    .name = DC_CERT_CHECK,
    .fields = fields,
    .places = CHECK_ON_AGENT | CHECK_THROUGH_API | CHECK_FIXED_THROUGH_API,
    .built_in = DC_CERT_CHECK,
    .certificate =
        &(const struct certificate_traits){.expires_offline = true, .fix_is_dated = true},
    .starlingx = &(const struct starlingx_traits){.needs_issuer = true},
    .automatic = CHECK_THROUGH_API,
    .fix_is_retried = true,
    .judge = judge,
};
