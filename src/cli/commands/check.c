#include "cli/commands/check.h"

#include "cli/frame/resource.h"
#include "cli/output/terminal.h"
#include "cli/views/check_view.h"

#define ROUTE "/checks"

/* Of the subclouds with one status, `show` lists so many. It counts them all. */
#define LISTED_MAX "20"

static int run_list(struct call *call)
{
    return resource_list_whole(call, ROUTE, check_print_list, "checks");
}

static void add_troubled(json_t *check, const json_t *subclouds)
{
    size_t i;
    const json_t *subcloud;
    json_array_foreach(subclouds, i, subcloud) {
        json_t *row = json_object();
        json_put_text(row, "subcloud", json_get_text(subcloud, "name"));
        json_object_update(row, json_object_get(json_object_get(subcloud, "checks"),
                                                json_get_text_or(check, "name", "")));
        json_array_append_new(json_object_get(check, "not_in_sync"), row);
    }
}

/* Count the selected subclouds where the check has this status, and list those in trouble. */
static int add_status(struct call *call, json_t *check, const char *status)
{
    bool is_trouble = !text_equal(status, "in-sync");
    struct buf route = {0};
    buf_add_text(&route, "/subclouds");
    route_add_query(&route, "check", call_argument(call, 0));
    route_add_query(&route, "status", status);
    route_add_query(&route, "limit", is_trouble ? LISTED_MAX : "1");
    call_add_filters(call, &route);
    json_t *page = client_request(call->client, "GET", buf_text(&route), NULL, call->err);
    buf_fini(&route);
    if (!page)
        return -1;
    json_put_int(json_object_get(check, "subclouds"), status, json_get_int(page, "total", 0));
    if (is_trouble)
        add_troubled(check, json_object_get(page, "items"));
    json_decref(page);
    return 0;
}

static int run_show(struct call *call)
{
    static const char *const worst_first[] = {"out-of-sync", "unknown", "in-sync"};
    struct api_object object;
    if (api_object_locate(&object, "check", ROUTE, call_argument(call, 0), call->err) < 0)
        return -1;
    json_t *check = client_request(call->client, "GET", object.route, NULL, call->err);
    if (!check)
        return -1;

    json_put(check, "not_in_sync", json_array());
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ARRAY_LEN(worst_first); i++)
        rc = add_status(call, check, worst_first[i]);
    if (rc == 0 && call->json)
        print_json(check);
    else if (rc == 0)
        check_print(check);
    json_decref(check);
    return rc;
}

static const struct flag list_flags[] = {
    {"select", "SELECTOR",
     .help = "only the checks of these subclouds; the counts stay the fleet's"},
    {0},
};

static const struct flag show_flags[] = {
    {"select", "SELECTOR", .help = "count and list only these subclouds"},
    {0},
};

const struct command check_commands[] = {
    {"check list", NULL, "List the checks, with how many subclouds match each",
     "muster check list --select subcloud=berlin-1", list_flags, run_list},
    {"check show", "NAME", "Show a check, and the subclouds where it is not in sync",
     "muster check show motd --select region=eu", show_flags, run_show},
    {0},
};
