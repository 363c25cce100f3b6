#include "cli/views/plan_view.h"

#include <stdio.h>

#include "base/duration.h"
#include "cli/output/table.h"
#include "cli/output/terminal.h"
#include "cli/views/rollout_view.h"

/* Of a wave's names, and of what cannot be undone. The rest are counted, and -o json has more. */
#define LISTED_MAX 10

static uint64_t count(const json_t *object, const char *key)
{
    return (uint64_t)json_get_int(object, key, 0);
}

static void print_steps(const json_t *preview, const char *verb)
{
    const json_t *steps = json_object_get(preview, "steps");
    const json_t *counts = json_object_get(preview, "counts");
    rollout_print_steps(steps);
    uint64_t unlisted = count(preview, "total") - json_array_size(steps);
    if (unlisted > 0)
        print_line("and %s more", count_text(unlisted).text);

    putchar('\n');
    print_line("Would %s %s in %s; %s deferred, %s skipped.", verb,
               count_of(count(counts, "pending"), "host").text,
               count_of(count(preview, "subclouds"), "subcloud").text,
               count_text(count(counts, "deferred")).text,
               count_text(count(counts, "skipped")).text);
}

static bool has_soak(const json_t *preview)
{
    return json_get_duration_ms(preview, "soak", 0) > 0;
}

static void print_policy(const json_t *preview)
{
    const char *policy = json_get_text(preview, "policy");
    if (policy)
        print_line("It would follow the policy %s.", policy);
    if (has_soak(preview))
        print_line("Each host would soak for %s.", json_get_text(preview, "soak"));
    if (json_get_flag(preview, "undo"))
        print_line("A host that fails, or that the controller cannot confirm, would be undone.");
}

static void print_wave(const json_t *wave)
{
    const json_t *names = json_object_get(wave, "names");
    struct buf text = {0};
    size_t listed = 0;
    for (; listed < json_array_size(names) && listed < LISTED_MAX; listed++) {
        buf_add_text(&text, listed ? ", " : "");
        cell_format(&text, json_array_get(names, listed));
    }
    if (count(wave, "count") > listed)
        buf_printf(&text, " and %s more", count_text(count(wave, "count") - listed).text);
    print_line("Wave %s: %s", count_text(count(wave, "number")).text, buf_text(&text));
    buf_fini(&text);
}

static void print_waves(const json_t *waves)
{
    for (size_t i = 0; json_array_size(waves) > 1 && i < json_array_size(waves); i++)
        print_wave(json_array_get(waves, i));
}

static void print_reboots(const json_t *preview)
{
    uint64_t sure = count(preview, "reboots"), maybe = count(preview, "reboots_if_needed");
    if (sure > 0)
        print_line("It would reboot %s.", count_of(sure, "host").text);
    if (maybe > 0)
        print_line("It would reboot up to %s, where the host asks for it.",
                   count_of(maybe, sure > 0 ? "more host" : "host").text);
    if (sure + maybe == 0)
        print_line("It would reboot no host.");
}

static void print_cannot_undo(const json_t *list)
{
    size_t total = json_array_size(list);
    for (size_t i = 0; i < total && i < LISTED_MAX; i++)
        print_line("Cannot be undone: %s, as %s.",
                   json_get_text_or(json_array_get(list, i), "name", ""),
                   json_get_text_or(json_array_get(list, i), "why", ""));
    if (total > LISTED_MAX)
        print_line("Cannot be undone: at least %s more.", count_text(total - LISTED_MAX).text);
}

static void print_time_and_notes(const json_t *preview)
{
    if (json_get_duration_ms(preview, "least_time", 0) > 0)
        print_line("It would take at least %s in %s, plus the fixes themselves.",
                   json_get_text(preview, "least_time"),
                   has_soak(preview) ? "soaks and delays" : "delays");
    else
        print_line("It would take only as long as the fixes themselves.");
    size_t i;
    const json_t *note;
    json_array_foreach(json_object_get(preview, "notes"), i, note)
        print_line("Note: %s.", json_is_string(note) ? json_string_value(note) : "");
}

void plan_print(json_t *preview, const char *command)
{
    print_steps(preview, "fix");
    if (command) {
        print_policy(preview);
        print_waves(json_object_get(preview, "waves"));
        print_reboots(preview);
        print_line("Hosts would download %s from the controller; what package managers download "
                   "is not counted.",
                   count_of(count(preview, "download_bytes"), "byte").text);
        print_cannot_undo(json_object_get(preview, "cannot_undo"));
    }
    print_time_and_notes(preview);
    print_line("Nothing was changed. This goes by the last audits; a real start audits again.");
    if (command) {
        print_line("This is plan %s. To start it:", json_get_text_or(preview, "plan", ""));
        print_line("  %s", command);
    }
}

void plan_print_undo(json_t *preview)
{
    print_steps(preview, "undo");
    print_reboots(preview);
    print_time_and_notes(preview);
    print_line(
        "A host refuses if its copies have expired, or if the things have been changed since.");
    print_line("Nothing was changed.");
    rollout_print_lacking(json_object_get(preview, "lacking"));
}
