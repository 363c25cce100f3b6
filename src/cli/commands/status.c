#include "cli/commands/status.h"

#include <stdio.h>

#include "cli/frame/resource.h"
#include "cli/output/terminal.h"

/* "Hosts      12 available, 1 failed": the states that occur, in the order given. */
static void print_counts(const char *title, const json_t *counts, const char *const *states)
{
    const char *separator = "";
    print_span(TONE_STRONG, "%-11s", title);
    for (; *states; states++) {
        int64_t count = json_get_int(counts, *states, 0);
        if (count == 0)
            continue;
        fputs(separator, stdout);
        print_span(tone_of_state(*states), "%s %s", count_text((uint64_t)count).text, *states);
        separator = ", ";
    }
    puts(*separator ? "" : "none");
}

static void print_next_step(const json_t *status)
{
    const json_t *sync = json_object_get(status, "sync");
    const json_t *alarms = json_object_get(status, "alarms");
    if (json_get_int(alarms, "critical", 0) > 0)
        puts("\nSee the worst with `muster alarm list --severity critical`.");
    else if (json_get_int(json_object_get(status, "subclouds"), "total", 0) == 0)
        puts("\nNo subclouds yet. Start with `muster join-token create --subcloud NAME`.");
    else if (json_object_size(json_object_get(status, "checks")) == 0)
        puts("\nNo checks yet. Declare some with `muster apply -f FILE`.");
    else if (json_get_int(sync, "out-of-sync", 0) > 0)
        puts("\nSee which with `muster subcloud list --sync out-of-sync`, then `muster why NAME`.");
}

static void print_status(json_t *status)
{
    static const struct column columns[] = {
        {"CHECK", "name", CELL_TEXT},
        {"IN-SYNC", "in-sync", CELL_TEXT},
        {"OUT-OF-SYNC", "out-of-sync", CELL_TEXT},
        {"UNKNOWN", "unknown", CELL_TEXT},
        {0},
    };
    print_counts("Subclouds", json_object_get(status, "subclouds"), WORDS("online", "offline"));
    print_counts("Sync", json_object_get(status, "sync"),
                 WORDS("in-sync", "out-of-sync", "unknown"));
    print_counts("Hosts", json_object_get(status, "hosts"),
                 WORDS("available", "degraded", "failed", "offline"));
    print_counts("Alarms", json_object_get(status, "alarms"),
                 WORDS("critical", "major", "minor", "warning"));
    print_counts("Rollouts", json_object_get(status, "rollouts"),
                 WORDS("running", "paused", "failed"));
    table_print_members(columns, json_object_get(status, "checks"));
    print_next_step(status);
}

static int run_status(struct call *call)
{
    return resource_request(call, "GET", "/status", NULL, print_status);
}

const struct command status_commands[] = {
    {"status", NULL, "Count the subclouds, hosts and checks by state", "muster status", NULL,
     run_status},
    {0},
};
