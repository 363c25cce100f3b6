#include "cli/commands/wait.h"

#include "cli/frame/waiting.h"
#include "cli/output/terminal.h"

struct wait_tally {
    const char *goal;
    int64_t wanted;
    int64_t reached;
    int64_t unmanaged; /* Never audited, so not among those wanted in sync. */
};

static bool wants_sync(const struct wait_tally *tally)
{
    return text_equal(tally->goal, "in-sync");
}

static int count(struct call *call, const char *key, const char *value, int64_t *total)
{
    json_t *page = waiting_subclouds(call, key, value, 1);
    if (!page)
        return -1;
    *total = json_get_int(page, "total", 0);
    json_decref(page);
    return 0;
}

static enum waiting_result take_tally(struct call *call, struct wait_tally *tally)
{
    const char *select = json_get_text(call->flags, "select");
    int64_t total;
    if (count(call, wants_sync(tally) ? "sync" : "availability", tally->goal, &tally->reached) <
            0 ||
        (wants_sync(tally) && count(call, "management", "unmanaged", &tally->unmanaged) < 0) ||
        count(call, NULL, NULL, &total) < 0)
        return WAITING_FAILED;

    tally->wanted = total - tally->unmanaged;
    if (total == 0 && select)
        error_set(call->err, "no subcloud matches \"%s\"; see `muster subcloud list`", select);
    else if (total == 0)
        return WAITING_NOT_YET; /* An agent that is about to join will bring the first. */
    else if (tally->wanted == 0)
        error_set(call->err, "only unmanaged subclouds match, and those are never audited; see "
                             "`muster subcloud manage`");
    else
        return tally->reached == tally->wanted ? WAITING_DONE : WAITING_NOT_YET;
    return WAITING_FAILED;
}

static enum waiting_result look(struct call *call, void *context)
{
    struct wait_tally *tally = context;
    enum waiting_result result = take_tally(call, tally);
    /* The counts come from separate requests, and a change between them can make them agree. */
    if (result == WAITING_DONE)
        result = take_tally(call, tally);
    if (result == WAITING_NOT_YET)
        progress_show("Waiting: %s of %s %s", count_text((uint64_t)tally->reached).text,
                      count_of((uint64_t)tally->wanted, "subcloud").text, tally->goal);
    return result;
}

static int give_up(struct call *call, const struct wait_tally *tally)
{
    if (tally->wanted == 0)
        return error_set(
            call->err, "timed out after %s with no subcloud to wait for; add one, or join an agent",
            duration_text(waiting_timeout_ms(call)).text);
    if (wants_sync(tally)) {
        waiting_name_holdouts(call, "sync", "out-of-sync");
        waiting_name_holdouts(call, "sync", "unknown");
    } else {
        waiting_name_holdouts(call, "availability", "offline");
    }
    return error_set(call->err, "timed out after %s with %s of %s %s; `muster why NAME` says more",
                     duration_text(waiting_timeout_ms(call)).text,
                     count_text((uint64_t)tally->reached).text,
                     count_of((uint64_t)tally->wanted, "subcloud").text, tally->goal);
}

static int run_wait(struct call *call)
{
    struct wait_tally tally = {.goal = json_get_text(call->flags, "for")};
    enum waiting_result result = waiting_run(call, look, &tally);
    if (result != WAITING_DONE)
        return result == WAITING_NOT_YET ? give_up(call, &tally) : -1;

    if (call->json) {
        json_t *summary =
            json_pack("{ss sI sI}", "for", tally.goal, "subclouds", (json_int_t)tally.wanted,
                      "unmanaged", (json_int_t)tally.unmanaged);
        print_json(summary);
        json_decref(summary);
        return 0;
    }
    print_line("%s %s %s.", count_of((uint64_t)tally.wanted, "subcloud").text,
               tally.wanted == 1 ? "is" : "are", tally.goal);
    if (tally.unmanaged > 0)
        print_line("Left out: %s.", count_of((uint64_t)tally.unmanaged, "unmanaged subcloud").text);
    return 0;
}

static const struct flag wait_flags[] = {
    {"for", .help = "the state to wait for", .words = WORDS("in-sync", "online"), .required = true},
    {"select", "SELECTOR", .help = "only the subclouds that match"},
    WAITING_TIMEOUT_FLAG,
    {0},
};

const struct command wait_commands[] = {
    {"wait", NULL, "Wait until every selected subcloud is online, or in sync",
     "muster wait --for in-sync --select region=eu --timeout 5m", wait_flags, run_wait},
    {0},
};
