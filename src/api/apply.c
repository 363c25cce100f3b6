#include "api/request.h"
#include "core/plan.h"

static int read_file(struct request *request, struct error *err)
{
    request->file = fleet_file_read(request->body, err);
    json_hold(&request->body, NULL);
    return request->file ? 0 : -1;
}

/* A dry run queues too, so that it never sees another change half applied. */
static int plan(struct request *request, const struct core *core, struct change *change,
                struct error *err)
{
    bool prune = json_get_flag(request->query, "prune");
    if (!json_get_flag(request->query, "dry_run"))
        return plan_apply(core, request->file, prune, change, &request->report, err);
    request->report = plan_preview(core, request->file, prune, change->now, err);
    return request->report ? 0 : -1;
}

static const struct field query[] = {
    {.name = "dry_run", .type = FIELD_FLAG},
    {.name = "prune", .type = FIELD_FLAG},
    {0},
};

const struct route apply_routes[] = {
    {"POST", "/api/v1/apply", ROLE_ADMIN, .query = query, .body = BODY_LARGE, .prepare = read_file,
     .plan = plan, .answer = answer_report},
    {0},
};
