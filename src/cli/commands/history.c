#include "cli/commands/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/frame/resource.h"
#include "cli/output/terminal.h"
#include "cli/views/history_view.h"
#include "cli/views/report_view.h"

/* The controller reads the time again, since "7d" is to go by the clock that dated the entries. */
static int check_time(const struct call *call, const char *flag)
{
    const char *text = json_get_text(call->flags, flag);
    int64_t unused;
    if (text && time_parse_typed(text, 0, &unused, call->err) < 0)
        return error_prefix(call->err, "--%s", flag);
    return 0;
}

static int run_list(struct call *call)
{
    static const struct column columns[] = {
        {"REVISION", "revision", CELL_DIGITS}, {"TIME", "time", CELL_TIME},
        {"USER", "user", CELL_TEXT},           {"CREATED", "created", CELL_TEXT},
        {"CHANGED", "changed", CELL_TEXT},     {"DELETED", "deleted", CELL_TEXT},
        {"MESSAGE", "message", CELL_TEXT},     {0},
    };
    if (check_time(call, "since") < 0 || check_time(call, "until") < 0)
        return EXIT_USAGE;
    return resource_list(call, "/history", columns, "changes");
}

static int read_revision(const struct call *call, int64_t *revision)
{
    const char *text = call_argument(call, 0);
    if (text_to_count(text, 0, INT64_MAX, revision, call->err) < 0)
        return error_invalid(call->err, "\"%.40s\" is not a revision; `muster history` lists them",
                             text);
    return 0;
}

static int run_show(struct call *call)
{
    int64_t revision = 0;
    if (read_revision(call, &revision) < 0)
        return EXIT_USAGE;
    char *route = xasprintf("/history/%" PRId64, revision);
    int rc = resource_request(call, "GET", route, NULL, history_print_entry);
    free(route);
    return rc;
}

static int run_revert(struct call *call)
{
    int64_t revision = 0;
    if (read_revision(call, &revision) < 0)
        return EXIT_USAGE;
    struct buf route = {0};
    buf_add_text(&route, "/revert");
    route_add_query(&route, "dry_run", json_get_flag(call->flags, "dry-run") ? "true" : NULL);
    route_add_query(&route, "message", json_get_text(call->flags, "message"));
    progress_show("Waiting for the controller...");
    int rc = resource_request(call, "POST", buf_text(&route),
                              json_pack("{sI}", "revision", (json_int_t)revision), report_print);
    buf_fini(&route);
    return rc;
}

static const struct flag list_flags[] = {
    {"since", "TIME", .help = "only from this time, this date or so long ago, such as 7d"},
    {"until", "TIME", .help = "only up to this time, the start of this date or so long ago"},
    {"user", "NAME", .help = "only this user's changes"},
    {0},
};

static const struct flag revert_flags[] = {
    {"dry-run", .help = "only show the changes and how far they reach", .type = FLAG_SWITCH},
    {"message", "MESSAGE", "why, for history", .letter = 'm'},
    {0},
};

const struct command history_commands[] = {
    {"history", NULL, "List the changes that users made, the oldest first",
     "muster history --since 7d", list_flags, run_list},
    {"history show", "REVISION", "Show one change, with the values before and after it",
     "muster history show 42", NULL, run_show},
    {"revert", "REVISION", "Make what is declared as it was just after a revision",
     "muster revert 41 --dry-run", revert_flags, run_revert},
    {0},
};
