#include "cli/commands/event.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/commands/event_follow.h"
#include "cli/frame/resource.h"

/* Turn --last into the --after that leaves so many events. */
static int resolve_last(struct call *call, int64_t last)
{
    struct buf route = {0};
    buf_printf(&route, "/events?order=desc&limit=%" PRId64, last);
    call_add_filters(call, &route);
    json_t *page = client_request(call->client, "GET", buf_text(&route), NULL, call->err);
    buf_fini(&route);
    if (!page)
        return -1;
    const json_t *items = json_object_get(page, "items");
    int64_t oldest = json_get_int(json_array_get(items, json_array_size(items) - 1), "seq", 0);
    if (oldest > 0)
        json_put(call->flags, "after", json_sprintf("%" PRId64, oldest - 1));
    json_decref(page);
    return 0;
}

static int run_list(struct call *call)
{
    static const struct column columns[] = {
        {"TIME", "time", CELL_TIME},       {"TYPE", "type", CELL_TEXT},
        {"ENTITY", "entity", CELL_TEXT},   {"USER", "user", CELL_TEXT},
        {"MESSAGE", "message", CELL_TEXT}, {0},
    };
    int64_t last = json_get_int(call->flags, "last", 0);
    if (last > strtol(CLIENT_PAGE_ITEMS, NULL, 10))
        return usage_error(call->err, "--last takes at most " CLIENT_PAGE_ITEMS "; leave it out "
                                      "to see every event");
    if (last > 0 && resolve_last(call, last) < 0)
        return -1;
    return json_get_flag(call->flags, "follow") ? follow_events(call)
                                                : resource_list(call, "/events", columns, "events");
}

static const struct flag list_flags[] = {
    {"follow", .help = "go on printing new ones until interrupted", .type = FLAG_SWITCH,
     .letter = 'f'},
    {"last", "N", .help = "only the latest so many", .type = FLAG_COUNT},
    {"after", "SEQ", .help = "only those after the event with this number"},
    {"select", "SELECTOR", .help = "only those of matching subclouds and hosts"},
    {"subcloud", "NAME", .help = "only those of this subcloud"},
    {"entity", "ENTITY", .help = "only those of this entity"},
    {"type", "TYPE", .help = "only those of this type, such as alarm-raised"},
    {"user", "NAME", .help = "only this user's changes"},
    {0},
};

const struct command event_commands[] = {
    {"event list", NULL, "List events, the oldest first", "muster event list --last 20 --follow",
     list_flags, run_list},
    {0},
};
