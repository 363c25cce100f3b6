/* Listing, declaring, changing and deleting hosts. */
#include "api/frame/input.h"
#include "api/frame/page.h"
#include "api/frame/view.h"
#include "api/resources/routes.h"
#include "core/plan.h"

struct host_list {
    struct page *page;
    const struct request *request;
    int availability, locked;
};

static json_t *view_for(const struct request *request, const struct host *host)
{
    return view_host(request->core, host, request->role == ROLE_ADMIN);
}

static enum walk_next offer_host(void *context, const void *item, const void *part)
{
    const struct host_list *list = context;
    const struct subcloud *subcloud = item;
    const struct host *host = part;
    if (host && input_allows(list->availability, host->health.availability) &&
        input_allows(list->locked, host->spec.locked) &&
        host_is_selected(host, list->request->selector) &&
        page_offer(list->page, page_host_is_after(list->page, subcloud->name, host->name)))
        page_add(list->page, view_for(list->request, host),
                 xasprintf("%s/%s", subcloud->name, host->name));
    return page_is_complete(list->page) ? WALK_STOP : WALK_ON;
}

static const struct field list_query[] = {
    SELECT_PARAMETER,
    {.name = "subcloud", .type = FIELD_TEXT},
    {.name = "availability", .type = FIELD_WORD, .words = availability_names},
    {.name = "admin", .type = FIELD_WORD, .words = locked_names},
    {0},
};

static int list_hosts(struct request *request, struct buf *out, struct error *err)
{
    const struct fleet *fleet = core_fleet(request->core);
    const char *name = json_get_text(request->query, "subcloud");
    const struct subcloud *only = name ? fleet_subcloud(fleet, name, err) : NULL;
    if (name && !only)
        return -1;

    struct host_list list = {
        .page = page_resume(request, out),
        .request = request,
        .availability = input_choice(request->query, "availability", availability_names),
        .locked = input_choice(request->query, "admin", locked_names),
    };
    struct index one = INDEX_OF_ONE(only);
    struct walk walk = walk_of_targets(request, offer_host, &list);
    if (only)
        walk.index = &one;
    return page_walk(request, walk);
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    const struct host *host =
        fleet_host(core_fleet(request->core), request->names[0], request->names[1], err);
    return host ? answer_with(out, view_for(request, host)) : -1;
}

static int plan_update(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    return plan_host_update(core, request->names[0], request->names[1], request->body, change, err);
}

static int plan_delete(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    return plan_host_delete(core, request->names[0], request->names[1], change, err);
}

static const struct field declare_query[] = {{.name = "dry_run", .type = FIELD_FLAG}, {0}};

static const struct field declare_keys[] = {
    {.name = "hosts", .type = FIELD_ANY, .flags = FIELD_REQUIRED},
    {0},
};

static void free_import(void *import)
{
    host_import_free(import);
}

static int plan_declare(struct request *request, const struct core *core, struct change *change,
                        struct error *err)
{
    json_t *hosts = json_object_get(request->body, "hosts");
    if (!request->progress)
        request_keep(request, host_import_new(core, request->names[0], hosts), free_import);
    int rc = host_import_advance(request->progress, request_change(request, change),
                                 &request->report, err);
    if (rc < 0 && err->pointer[0])
        error_within(err, "hosts");
    return rc;
}

const struct route host_routes[] = {
    {"GET", "/api/v1/hosts", ROLE_READER, .query = list_query, .paged = true, .answer = list_hosts},
    {"POST", "/api/v1/subclouds/{subcloud}/hosts", ROLE_ADMIN, .query = declare_query,
     .body = BODY_LARGE, .keys = declare_keys, .plan = plan_declare, .answer = answer_report},
    {"GET", "/api/v1/subclouds/{subcloud}/hosts/{host}", ROLE_READER, .answer = show},
    {"PATCH", "/api/v1/subclouds/{subcloud}/hosts/{host}", ROLE_ADMIN, .body = BODY_SMALL,
     .plan = plan_update, .answer = show},
    {"DELETE", "/api/v1/subclouds/{subcloud}/hosts/{host}", ROLE_ADMIN, .plan = plan_delete,
     .answer = answer_deleted},
    {0},
};
