/* The kind `updates`.
 *
 * Input: {"only", "max_age"}, both optional. Facts, of which the first four are {"count", "names"}:
 *   pending     packages that have an update which can be installed
 *   held        packages that have one, but are on hold or kept back by the package manager
 *   unfinished  packages that dpkg has left half installed
 *   outdated    programs that still run code which has been replaced on the disk
 *   reboot      optional: a sentence that says why the host asks for a reboot
 *   doubt       optional: a sentence that says why there may be more updates than these
 * The input of its fix is the bound spec. */
#include "checks/updates.h"

#include "checks/judge.h"
#include "checks/kinds.h"

static const struct field fields[] = {
    {.name = "only",
     .type = FIELD_WORD,
     .flags = FIELD_INPUT,
     .words = (const char *const[]){"security", NULL}},
    {.name = "max_age", .type = FIELD_DURATION, .flags = FIELD_INPUT, .max = 366 * DAY_MS},
    {.name = "ignore_held", .type = FIELD_FLAG},
    {0},
};

static int64_t count_in(json_t *facts, const char *list)
{
    return json_get_int(json_object_get(facts, list), "count", -1);
}

static bool facts_make_sense(json_t *facts)
{
    static const char *const lists[] = {"pending", "held", "unfinished", "outdated"};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        if (count_in(facts, lists[i]) < 0)
            return false;
    }
    json_t *reboot = json_object_get(facts, "reboot"), *doubt = json_object_get(facts, "doubt");
    return (!reboot || json_is_string(reboot)) && (!doubt || json_is_string(doubt));
}

static void start_clause(struct buf *reason)
{
    buf_add_text(reason, reason->length ? "; " : "");
}

/* "7 updates pending: a, b, c, d, e and 2 more". Returns whether the list has anything. */
static bool add_list(struct buf *reason, json_t *facts, const char *list, const char *noun,
                     const char *state)
{
    uint64_t count = (uint64_t)count_in(facts, list), named = 0;
    if (count == 0)
        return false;
    start_clause(reason);
    buf_printf(reason, "%s %s", count_of(count, noun).text, state);
    json_t *names = json_object_get(json_object_get(facts, list), "names");
    for (const char *name; named < count && named < UPDATES_NAMED_MAX &&
                           (name = json_string_value(json_array_get(names, named)));)
        buf_printf(reason, "%s%.48s", named++ ? ", " : ": ", name);
    if (named > 0 && named < count)
        buf_printf(reason, " and %s more", count_text(count - named).text);
    return true;
}

/* Returns whether a restart is owed. */
static bool add_restart(struct buf *reason, json_t *facts)
{
    const char *reboot = json_get_text(facts, "reboot");
    if (reboot) {
        start_clause(reason);
        buf_printf(reason, "%.100s", reboot);
    } else if (!add_list(reason, facts, "outdated", "program", "still running replaced code")) {
        return false;
    }
    buf_printf(reason, "; %s, or roll this check out with `reboot: if-needed`",
               reboot ? "reboot the host" : "restart each");
    return true;
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    if (!facts_make_sense(facts)) {
        verdict_garbled(verdict);
        return;
    }
    const char *noun = json_object_get(spec, "only") ? "security update" : "update";
    const char *doubt = json_get_text(facts, "doubt");
    bool ignores_held = json_get_flag(spec, "ignore_held");
    struct buf reason = {0};

    bool pending = add_list(&reason, facts, "pending", noun, "pending");
    bool unfinished = add_list(&reason, facts, "unfinished", "package", "only partly installed");
    bool held = !ignores_held && add_list(&reason, facts, "held", noun, "held back");
    buf_add_text(&reason, held ? "; " UPDATES_HOLD_ADVICE : "");
    bool owes_restart = add_restart(&reason, facts);
    bool differs = pending || unfinished || held || owes_restart;
    if (doubt) {
        start_clause(&reason);
        buf_printf(&reason, "cannot tell whether %s%ss are pending: %.200s", differs ? "more " : "",
                   noun, doubt);
    } else if (!differs) {
        buf_printf(&reason, "no %s is pending, and no restart is owed", noun);
        add_list(&reason, facts, "held", noun, "held back and ignored");
    }
    verdict_give(verdict,
                 differs ? STATUS_OUT_OF_SYNC
                 : doubt ? STATUS_UNKNOWN
                         : STATUS_IN_SYNC,
                 "%s", buf_text(&reason));
    buf_fini(&reason);

    uint64_t count = (uint64_t)count_in(facts, "pending");
    count += held ? (uint64_t)count_in(facts, "held") : 0;
    if (count > 0 || !doubt)
        verdict_add_expected_seen(verdict, count_of(0, noun).text, count_of(count, noun).text);
    if (unfinished)
        verdict_add_expected_seen(verdict, "all installed", "some partly installed");
    if (owes_restart)
        verdict_add_expected_seen(verdict, "no restart owed", "a restart owed");
}

static json_t *fix_input(json_t *spec, json_t *facts)
{
    (void)facts;
    return json_copy(spec);
}

/* What is pending depends on the repositories too, which move on whatever the host does. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    (void)facts;
    return NULL;
}

const struct check_kind updates_kind = {
    .name = "updates",
    .fields = fields,
    .places = CHECK_ON_AGENT,
    .interval_ms = HOUR_MS,
    .timeout_ms = 5 * MINUTE_MS,
    .retry_max_ms = 30 * MINUTE_MS,
    .fix_timeout_ms = HOUR_MS,
    .judge = judge,
    .fix_input = fix_input,
    .restorable_facts = restorable_facts,
};
