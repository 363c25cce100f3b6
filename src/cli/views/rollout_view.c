#include "cli/views/rollout_view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "cli/output/table.h"
#include "cli/output/terminal.h"

#define NO_LIMIT 1000000 /* The most that a rollout takes, which is how one asks for none. */

static uint64_t count(const json_t *object, const char *key)
{
    return (uint64_t)json_get_int(object, key, 0);
}

char *rollout_counts_text(const json_t *rollout)
{
    static const char *const states[] = {"complete", "failed",   "running",
                                         "pending",  "deferred", "skipped"};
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
    struct table table = {.columns = columns};
    size_t i;
    const json_t *step;
    json_array_foreach(steps, i, step)
        table_add(&table, step);
    table_print(&table);
    table_fini(&table);

    json_array_foreach(steps, i, step) {
        if (!*json_get_text_or(step, "output", ""))
            continue;
        putchar('\n');
        print_line("The end of the output on %s:", json_get_text_or(step, "target", ""));
        rollout_print_output(step);
    }
}

void rollout_print_plan(json_t *preview)
{
    const json_t *steps = json_object_get(preview, "steps"), *note;
    const json_t *counts = json_object_get(preview, "counts");
    rollout_print_steps(steps);
    uint64_t unlisted = count(preview, "total") - json_array_size(steps);
    if (unlisted > 0)
        print_line("and %s more", count_text(unlisted).text);

    putchar('\n');
    print_line("Would fix %s in %s; %s deferred, %s skipped.",
               count_of(count(counts, "pending"), "host").text,
               count_of(count(preview, "subclouds"), "subcloud").text,
               count_text(count(counts, "deferred")).text,
               count_text(count(counts, "skipped")).text);
    if (json_get_duration_ms(preview, "least_time", 0) > 0)
        print_line("It would take at least %s in delays, plus the fixes themselves.",
                   json_get_text(preview, "least_time"));
    else
        print_line("It would take only as long as the fixes themselves.");
    size_t i;
    json_array_foreach(json_object_get(preview, "notes"), i, note)
        print_line("Note: %s.", json_is_string(note) ? json_string_value(note) : "");
    print_line("Nothing was changed. This goes by the last audits; a real start audits again.");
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
    if (awaited)
        print_line("Waiting for %s.", awaited);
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
    json_t *shown = options_in_words(rollout);
    record_print(columns, shown);
    json_decref(shown);
}
