#include "cli/commands/rollout_wait.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/commands/rollout_pace.h"
#include "cli/frame/resource.h"
#include "cli/frame/waiting.h"
#include "cli/output/terminal.h"
#include "cli/views/rollout_view.h"
#include "sys/clock.h"

struct rollout_watch {
    struct api_object object;
    json_t *rollout; /* The latest. */
    struct pace pace;
    bool has_news;
    int64_t noted_ms;
};

static int64_t count(const struct rollout_watch *watch, const char *state)
{
    return json_get_int(json_object_get(watch->rollout, "counts"), state, 0);
}

static bool has_state(const struct rollout_watch *watch, const char *state)
{
    return text_equal(json_get_text(watch->rollout, "state"), state);
}

/* A terminal has one line that changes; a log gets a line when there is news. */
static void show_progress(struct rollout_watch *watch)
{
    int64_t now_ms = clock_mono_ms();
    watch->has_news |= pace_observe(&watch->pace, watch->rollout, now_ms);
    char *counts = rollout_counts_text(watch->rollout);
    char *line = has_state(watch, "running")
                     ? xasprintf("%s%s; %s", counts,
                                 pace_estimate(&watch->pace, watch->rollout, now_ms).text,
                                 json_get_text_or(watch->rollout, "waiting_for", "finishing"))
                     : xasprintf("%s; %s, and still undoing", counts,
                                 json_get_text_or(watch->rollout, "state", ""));
    if (progress_is_live()) {
        progress_show("%s", line);
    } else if (now_ms - watch->noted_ms >= (watch->has_news ? SECOND_MS : MINUTE_MS)) {
        print_note("%s", line);
        watch->noted_ms = now_ms;
        watch->has_news = false;
    }
    free(line);
    free(counts);
}

static enum waiting_result look(struct call *call, void *context)
{
    struct rollout_watch *watch = context;
    json_t *rollout = client_request(call->client, "GET", watch->object.route, NULL, call->err);
    if (!rollout)
        return WAITING_FAILED;
    json_decref(watch->rollout);
    watch->rollout = rollout;
    bool has_stopped = !has_state(watch, "running") || json_get_flag(rollout, "only_deferred");
    /* A script that goes on from here must find the hosts back as they were. */
    if (has_stopped && json_get_int(rollout, "undoing", 0) == 0)
        return WAITING_DONE;
    show_progress(watch);
    return WAITING_NOT_YET;
}

/* The outcome is already known, so a failure to list these leaves it as it is. */
static void print_some_steps(struct call *call, const struct rollout_watch *watch,
                             const char *state)
{
    if (count(watch, state) == 0)
        return;
    char *route =
        xasprintf("%s/steps?state=%s&limit=%d", watch->object.route, state, WAITING_LISTED_MAX);
    json_t *page = client_request(call->client, "GET", route, NULL, call->err);
    const json_t *steps = json_object_get(page, "items");
    putchar('\n');
    rollout_print_steps(steps);
    int64_t unlisted = count(watch, state) - (int64_t)json_array_size(steps);
    if (unlisted > 0)
        print_line("and %s more: `muster rollout show %s --state %s`",
                   count_text((uint64_t)unlisted).text, json_get_text_or(watch->rollout, "id", ""),
                   state);
    json_decref(page);
    free(route);
}

static void explain_idleness(struct call *call, const struct rollout_watch *watch)
{
    if (!has_state(watch, "complete") || count(watch, "complete") + count(watch, "undone") > 0)
        return;
    print_some_steps(call, watch, "skipped");
    if (json_get_text(watch->rollout, "undoes"))
        print_line("Nothing was undone.");
    else if (!json_get_flag(watch->rollout, "force"))
        print_line("Nothing was fixed. A target that is in sync is taken only with --force.");
}

/* The commands that lead on from a rollout that failures have stopped. */
static void advise(const struct rollout_watch *watch)
{
    const char *id = json_get_text_or(watch->rollout, "id", "");
    bool may_retry = has_state(watch, "paused") || has_state(watch, "failed");
    if (has_state(watch, "running") || has_state(watch, "complete") ||
        !rollout_uses_policy(watch->rollout) || json_get_text(watch->rollout, "undoes") ||
        count(watch, "failed") + count(watch, "undone") == 0)
        return;
    putchar('\n');
    if (count(watch, "undone") > 0)
        print_line("The change was undone on %s.",
                   count_of((uint64_t)count(watch, "undone"), "host").text);
    if (count(watch, "soaking") > 0)
        print_line("The soak goes on for %s; each is judged on its own.",
                   count_of((uint64_t)count(watch, "soaking"), "host").text);
    if (may_retry && json_get_int(watch->rollout, "failures", 0) == 0)
        print_line("No step has failed. To go on, run `muster rollout resume %s`.", id);
    else if (may_retry && json_get_flag(watch->rollout, "enforces"))
        print_line("Apply a corrected check, and Muster rolls that out. To try this one again, run "
                   "`muster rollout retry %s`.",
                   id);
    else if (may_retry)
        print_line("To try again, correct the cause, and run `muster rollout retry %s`.", id);
    if (count(watch, "complete") + count(watch, "soaking") + count(watch, "failed") > 0)
        print_line(
            "To put back the hosts that still have the change, run `muster rollout undo %s`.", id);
    else if (may_retry)
        print_line("To give it up, run `muster rollout abort %s`.", id);
}

static int conclude(struct call *call, const struct rollout_watch *watch,
                    enum waiting_result result)
{
    if (call->json) {
        print_json(watch->rollout);
    } else {
        rollout_print_state(watch->rollout);
        print_some_steps(call, watch, "failed");
        print_some_steps(call, watch, "undone");
        print_some_steps(call, watch, "deferred");
        explain_idleness(call, watch);
        rollout_print_lacking(json_object_get(watch->rollout, "lacking"));
        advise(watch);
    }
    const char *title = watch->object.title;
    if (result == WAITING_NOT_YET)
        return error_set(call->err, "timed out after %s; %s goes on",
                         duration_text(waiting_timeout_ms(call)).text, title);
    if (has_state(watch, "complete"))
        return EXIT_DONE;
    if (has_state(watch, "running"))
        return EXIT_DEFERRED;
    return error_set(call->err, "%s is %s; see `muster rollout show %s`", title,
                     json_get_text_or(watch->rollout, "state", ""),
                     json_get_text_or(watch->rollout, "id", ""));
}

int rollout_wait(struct call *call, const char *id, json_t *lacking)
{
    struct rollout_watch watch = {0};
    if (api_object_locate(&watch.object, "rollout", "/rollouts", id, call->err) < 0)
        return -1;
    int64_t timeout_ms = json_get_duration_ms(call->flags, "timeout", DURATION_MAX_MS);
    enum waiting_result result = waiting_run_for(call, timeout_ms, look, &watch);
    if (lacking && watch.rollout)
        json_object_set(watch.rollout, "lacking", lacking);
    int rc = result == WAITING_FAILED ? -1 : conclude(call, &watch, result);
    json_decref(watch.rollout);
    return rc;
}
