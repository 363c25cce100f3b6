#include "cli/commands/rollout_wait.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/frame/waiting.h"
#include "cli/output/terminal.h"
#include "cli/views/rollout_view.h"
#include "sys/clock.h"

/* A point in a rollout's progress: when it was first seen with this many fixed or failed. */
struct milestone {
    int64_t worked, at_ms;
};

struct rollout_watch {
    const struct api_object *object;
    json_t *rollout; /* The latest. */
    struct milestone first, last;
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

/* Goes by the pace seen so far. Skipped and deferred targets cost nothing, so they do not count. */
static struct phrase estimate(const struct rollout_watch *watch, int64_t now_ms)
{
    struct phrase phrase = {""};
    int64_t worked = watch->last.worked - watch->first.worked;
    if (worked <= 0)
        return phrase;
    int64_t each_ms = (watch->last.at_ms - watch->first.at_ms) / worked;
    int64_t left = count(watch, "pending") + count(watch, "running");
    int64_t left_ms = left * each_ms - min_ms(now_ms - watch->last.at_ms, each_ms);
    int64_t seconds = max_ms(1, (left_ms + SECOND_MS / 2) / SECOND_MS);
    snprintf(phrase.text, sizeof(phrase.text), "; about %.32s left",
             duration_rough(seconds * SECOND_MS).text);
    return phrase;
}

/* Returns whether a step has been fixed or has failed since the last look. */
static bool mark_progress(struct rollout_watch *watch, int64_t now_ms)
{
    struct milestone now = {count(watch, "complete") + count(watch, "failed"), now_ms};
    if (watch->last.at_ms && now.worked == watch->last.worked)
        return false;
    /* The first step waits for no delay, so it would flatter the pace. */
    if (watch->last.worked == 0 || now.worked < watch->last.worked)
        watch->first = now;
    watch->last = now;
    return true;
}

/* A terminal has one line that changes; a log gets a line when there is news. */
static void show_progress(struct rollout_watch *watch)
{
    int64_t now_ms = clock_mono_ms();
    watch->has_news |= mark_progress(watch, now_ms);
    char *counts = rollout_counts_text(watch->rollout);
    char *line = xasprintf("%s%s; %s", counts, estimate(watch, now_ms).text,
                           json_get_text_or(watch->rollout, "waiting_for", "finishing"));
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
    json_t *rollout = client_request(call->client, "GET", watch->object->route, NULL, call->err);
    if (!rollout)
        return WAITING_FAILED;
    json_decref(watch->rollout);
    watch->rollout = rollout;
    if (!has_state(watch, "running") || json_get_flag(rollout, "only_deferred"))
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
        xasprintf("%s/steps?state=%s&limit=%d", watch->object->route, state, WAITING_LISTED_MAX);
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
    if (!has_state(watch, "complete") || count(watch, "complete") > 0)
        return;
    print_some_steps(call, watch, "skipped");
    if (!json_get_flag(watch->rollout, "force"))
        print_line("Nothing was fixed. A target that is in sync is taken only with --force.");
}

static int conclude(struct call *call, const struct rollout_watch *watch,
                    enum waiting_result result)
{
    if (call->json) {
        print_json(watch->rollout);
    } else {
        rollout_print_state(watch->rollout);
        print_some_steps(call, watch, "failed");
        print_some_steps(call, watch, "deferred");
        explain_idleness(call, watch);
    }
    const char *title = watch->object->title;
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

int rollout_wait(struct call *call, const struct api_object *rollout)
{
    struct rollout_watch watch = {.object = rollout};
    int64_t timeout_ms = json_get_duration_ms(call->flags, "timeout", DURATION_MAX_MS);
    enum waiting_result result = waiting_run_for(call, timeout_ms, look, &watch);
    int rc = result == WAITING_FAILED ? -1 : conclude(call, &watch, result);
    json_decref(watch.rollout);
    return rc;
}
