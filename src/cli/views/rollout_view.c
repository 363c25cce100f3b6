#include "cli/views/rollout_view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "cli/output/table.h"
#include "cli/output/terminal.h"

#define NO_LIMIT 1000000 /* The most that a rollout takes, which is how one asks for none. */

/* `rollout list` has further columns only if a rollout in it has something to show there. */
#define LIST_PLAIN_COLUMNS 9

static uint64_t count(const json_t *object, const char *key)
{
    return (uint64_t)json_get_int(object, key, 0);
}

char *rollout_counts_text(const json_t *rollout)
{
    static const char *const states[] = {"complete", "failed",  "undone",   "soaking",
                                         "running",  "pending", "deferred", "skipped"};
    const json_t *counts = json_object_get(rollout, "counts");
    struct buf text = {0};
    for (size_t i = 0; i < ARRAY_LEN(states); i++) {
        if (count(counts, states[i]) > 0)
            buf_printf(&text, "%s%s %s", text.length ? ", " : "",
                       count_text(count(counts, states[i])).text, states[i]);
    }
    return buf_take(&text);
}

void rollout_print_output(const json_t *step)
{
    for (const char *line = json_get_text_or(step, "output", ""); *line;) {
        size_t length = strcspn(line, "\n");
        print_line("  | %.*s", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

void rollout_print_steps(const json_t *steps)
{
    static const struct column columns[] = {
        {"TARGET", "target", CELL_TEXT},
        {"STATE", "state", CELL_STATE},
        {"DETAIL", "detail", CELL_TEXT},
        {0},
    };
    table_print_list(columns, steps, NULL);

    size_t i;
    const json_t *step;
    json_array_foreach(steps, i, step) {
        if (!*json_get_text_or(step, "output", ""))
            continue;
        putchar('\n');
        print_line("The end of the output on %s:", json_get_text_or(step, "target", ""));
        rollout_print_output(step);
    }
}

void rollout_print_lacking(const json_t *lacking)
{
    static const struct column columns[] = {
        {"TARGET", "target", CELL_TEXT},
        {"WHY", "why", CELL_TEXT},
        {0},
    };
    if (json_array_size(lacking) == 0)
        return;
    putchar('\n');
    print_line("These hosts keep the change, as it cannot be undone there:");
    table_print_list(columns, lacking, NULL);
}

void rollout_print_started(json_t *reply)
{
    const char *id = json_get_text(reply, "id"), *policy = json_get_text(reply, "policy");
    const char *undoes = json_get_text(reply, "undoes");
    if (!id) {
        print_line("Nothing to do: no selected host is out of sync on a check that has a fix.");
        return;
    }
    print_span(TONE_PLAIN, "Started rollout %s over %s", id,
               count_of(count(reply, "total"), "host").text);
    if (undoes)
        print_span(TONE_PLAIN, ", to undo rollout %s", undoes);
    else if (policy)
        print_span(TONE_PLAIN, ", under the policy %s", policy);
    print_line(". Follow it with `muster rollout wait %s`.", id);
    rollout_print_lacking(json_object_get(reply, "lacking"));
}

void rollout_print_aborted(json_t *reply)
{
    json_t *ids = json_object_get(reply, "aborted");
    struct buf text = {0};
    cell_format(&text, ids);
    if (json_array_size(ids) > 0)
        print_line("Aborted %s: %s.", count_of(json_array_size(ids), "rollout").text,
                   buf_text(&text));
    else
        print_line("No rollout is running or paused.");
    buf_fini(&text);

    size_t i;
    const json_t *id;
    json_array_foreach(json_object_get(reply, "still_enforcing"), i, id) {
        if (json_is_string(id))
            print_line("Rollout %s is idle, and goes on enforcing its checks; to stop it, run "
                       "`muster rollout pause %s`.",
                       json_string_value(id), json_string_value(id));
    }
}

static bool has_waves(const json_t *rollout)
{
    return json_array_size(json_object_get(rollout, "waves")) > 0;
}

bool rollout_uses_policy(const json_t *rollout)
{
    return json_get_text(rollout, "policy") || has_waves(rollout) ||
           json_get_text(rollout, "first") || json_get_duration_ms(rollout, "soak", 0) > 0 ||
           json_get_flag(rollout, "undo") || count(rollout, "min_available") > 0 ||
           json_get_text(rollout, "undoes") || json_get_text(rollout, "undone_by");
}

static json_t *list_row(json_t *rollout)
{
    json_t *row = json_copy(rollout);
    const char *undoes = json_get_text(rollout, "undoes");
    const char *undone_by = json_get_text(rollout, "undone_by");
    if (!has_waves(rollout))
        json_object_del(row, "wave");
    if (undoes)
        json_put(row, "note", json_sprintf("undoes %s", undoes));
    else if (json_get_flag(rollout, "enforces"))
        json_put_text(row, "note", json_get_flag(rollout, "superseded") ? "enforced" : "enforces");
    else if (undone_by)
        json_put(row, "note", json_sprintf("undone by %s", undone_by));
    return row;
}

void rollout_print_list(const json_t *rollouts)
{
    struct column columns[] = {
        {"ID", "id", CELL_TEXT},
        {"STATE", "state", CELL_STATE},
        {"CHECKS", "checks", CELL_TEXT},
        {"HOSTS", "total", CELL_TEXT},
        {"COMPLETE", "complete", CELL_TEXT},
        {"FAILED", "failed", CELL_TEXT},
        {"DEFERRED", "deferred", CELL_TEXT},
        {"SKIPPED", "skipped", CELL_TEXT},
        {"STARTED", "created_at", CELL_TIME},
        [LIST_PLAIN_COLUMNS] = {"POLICY", "policy", CELL_TEXT},
        {"WAVE", "wave", CELL_TEXT},
        {"SOAKING", "soaking", CELL_TEXT},
        {"UNDONE", "undone", CELL_TEXT},
        {"NOTE", "note", CELL_TEXT},
        {0},
    };
    bool any_policy = false;
    for (size_t i = 0; i < json_array_size(rollouts); i++)
        any_policy |= rollout_uses_policy(json_array_get(rollouts, i));
    if (!any_policy)
        columns[LIST_PLAIN_COLUMNS].title = NULL;
    table_print_list(columns, rollouts, list_row);
}

static void print_purpose(const json_t *rollout)
{
    if (json_get_text(rollout, "undoes"))
        print_line("It undoes rollout %s: a host that is complete is back as it was.",
                   json_get_text(rollout, "undoes"));
    if (json_get_flag(rollout, "superseded"))
        print_line("It enforced checks that have changed since.");
    else if (json_get_flag(rollout, "enforces"))
        print_line("Muster started it to enforce its checks: to fix hosts whenever they drift.");
    if (json_get_text(rollout, "undone_by"))
        print_line("Rollout %s was started to undo it.", json_get_text(rollout, "undone_by"));
    if (count(rollout, "undoing") > 0 && !json_get_text(rollout, "undoes"))
        print_line("Still undoing %s.", count_of(count(rollout, "undoing"), "host").text);
}

/* After an abort, nothing else tells of such a host. */
static void print_drained(const json_t *rollout)
{
    int64_t drained = json_get_int(rollout, "drained", 0);
    bool is_aborted = text_equal(json_get_text(rollout, "state"), "aborted");
    if (drained > 0)
        print_line("%s may be out of service for want of `after`%s; see `muster rollout show %s`.",
                   count_of((uint64_t)drained, "host").text,
                   is_aborted ? ", which you must now run yourself" : "",
                   json_get_text_or(rollout, "id", ""));
}

void rollout_print_state(json_t *rollout)
{
    const char *state = json_get_text_or(rollout, "state", "");
    const char *awaited = json_get_text(rollout, "waiting_for");
    char *counts = rollout_counts_text(rollout);
    print_span(TONE_PLAIN, "Rollout %s is", json_get_text_or(rollout, "id", ""));
    putchar(' ');
    print_span(tone_of_state(state), "%s", state);
    print_line(": %s.", counts);
    free(counts);
    print_purpose(rollout);
    if (awaited)
        print_line("Waiting for %s.", awaited);
    print_drained(rollout);
}

/* A copy, with words for the numbers that would mislead. */
static json_t *options_in_words(json_t *rollout)
{
    static const char *const limits[] = {"max_parallel", "max_failures"};
    json_t *shown = json_copy(rollout);
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        if (count(rollout, limits[i]) >= NO_LIMIT)
            json_put_text(shown, limits[i], "any number");
    }
    json_t *usual = json_object_get(rollout, "site_options");
    size_t own = json_object_size(json_object_get(rollout, "site_options_by_subcloud"));
    if (own > 0 || json_object_get(usual, "hosts_at_once"))
        json_put(shown, "hosts_at_once",
                 json_sprintf("%s, except where StarlingX options say otherwise",
                              count_text(count(rollout, "hosts_at_once")).text));
    if (own > 0) {
        struct buf text = {0};
        if (json_object_size(usual) > 0) {
            cell_format(&text, usual);
            buf_add_text(&text, "; ");
        }
        buf_printf(&text, "set separately for %s (see -o json)", count_of(own, "subcloud").text);
        json_put_text(shown, "site_options", buf_text(&text));
        buf_fini(&text);
    }
    return shown;
}

static void print_policy(json_t *rollout)
{
    static const struct column columns[] = {
        {"Policy", "policy", CELL_TEXT},
        {"Waves", "waves", CELL_TEXT},
        {"Present wave", "wave", CELL_TEXT},
        {"First", "first", CELL_TEXT},
        {"Soak", "soak", CELL_TEXT},
        {"Undo on failure", "undo", CELL_TEXT},
        {"Confirm within", "confirm_within", CELL_TEXT},
        {"Minimum available", "min_available", CELL_TEXT},
        {0},
    };
    json_t *shown = json_copy(rollout);
    if (has_waves(rollout)) {
        json_t *waves = json_copy(json_object_get(rollout, "waves"));
        json_array_append_new(waves, json_string("the rest"));
        json_put(shown, "waves", waves);
    } else {
        json_object_del(shown, "wave");
    }
    if (!json_get_flag(rollout, "undo"))
        json_object_del(shown, "confirm_within");
    if (count(rollout, "min_available") == 0)
        json_object_del(shown, "min_available");
    record_print(columns, shown);
    json_decref(shown);
}

void rollout_print_options(json_t *rollout)
{
    static const struct column columns[] = {
        {"Checks", "checks", CELL_TEXT},
        {"Selector", "select", CELL_TEXT},
        {"Subclouds at once", "max_parallel", CELL_TEXT},
        {"Hosts at once", "hosts_at_once", CELL_TEXT},
        {"Delay", "delay", CELL_TEXT},
        {"Canaries", "canary", CELL_TEXT},
        {"Gates", "gates", CELL_TEXT},
        {"Failures allowed", "max_failures", CELL_TEXT},
        {"Forced", "force", CELL_TEXT},
        {"Prestage only", "prestage", CELL_TEXT},
        {"Finalize only", "finalize", CELL_TEXT},
        {"StarlingX options", "site_options", CELL_TEXT},
        {"Started by", "user", CELL_TEXT},
        {"Started", "created_at", CELL_TIME},
        {"Ended", "ended_at", CELL_TIME},
        {0},
    };
    if (rollout_uses_policy(rollout))
        print_policy(rollout);
    json_t *shown = options_in_words(rollout);
    record_print(columns, shown);
    json_decref(shown);
}
