/* Starting, following and steering rollouts. */
#include <string.h>

#include "api/frame/input.h"
#include "api/frame/page.h"
#include "api/resources/routes.h"

static json_t *view_rollout(const void *rollout, const struct request *request)
{
    json_t *view = rollout_json(request->core, rollout);
    json_object_update(view, json_object_get(view, "counts"));
    return view;
}

static int answer_rollout(const struct request *request, const char *id, struct buf *out,
                          struct error *err)
{
    const struct rollout *rollout = rollout_find(request->core, id, err);
    return rollout ? answer_with(out, view_rollout(rollout, request)) : -1;
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    return answer_rollout(request, request->names[0], out, err);
}

struct rollout_filter {
    int state;
    bool all;
};

static bool is_listed(const void *item, const void *context)
{
    const struct rollout *rollout = item;
    const struct rollout_filter *filter = context;
    return input_allows(filter->state, rollout->state) &&
           (filter->all || !rollout_is_routine(rollout));
}

static int list_rollouts(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct rollout_filter filter = {.state =
                                        input_choice(request->query, "state", rollout_state_names),
                                    .all = json_get_flag(request->query, "all")};
    struct page_source listing = {core_rollouts(request->core), is_listed, &filter, view_rollout};
    return page_list(request, &listing, out);
}

/* A step outlives its host, which is then known by its names alone. */
static bool step_is_selected(const struct step *step, const struct request *request)
{
    if (!request->selector)
        return true;
    const struct subcloud *subcloud =
        index_find(&core_fleet(request->core)->subclouds, step->lane->name);
    const struct host *host = subcloud ? index_find(&subcloud->hosts, step->name) : NULL;
    struct target_info names = {.subcloud = step->lane->name, .host = step->name};
    return host ? host_is_selected(host, request->selector)
                : selector_matches(request->selector, &names);
}

static int list_steps(struct request *request, struct buf *out, struct error *err)
{
    const struct rollout *rollout = rollout_find(request->core, request->names[0], err);
    if (!rollout)
        return -1;
    int state = input_choice(request->query, "state", step_state_names);
    struct page page;
    page_begin(&page, request, out);
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (input_allows(state, step->state) && step_is_selected(step, request) &&
                page_offer(&page, page_host_is_after(&page, lane->name, step->name)))
                page_add(&page, step_json(request->core, step, request->role == ROLE_ADMIN),
                         xasprintf("%s/%s", lane->name, step->name));
        }
    }
    return page_end(&page);
}

static void free_draft(void *draft)
{
    rollout_draft_free(draft);
}

static int plan_start(struct request *request, const struct core *core, struct change *change,
                      struct error *err)
{
    struct rollout_draft *draft = request->progress;
    if (!draft)
        draft = request_keep(request, rollout_draft_new(core, request->body, NULL, NULL, err),
                             free_draft);
    int rc = draft ? rollout_draft_advance(core, draft, err) : -1;
    if (rc != 0)
        return rc;
    if (json_get_flag(request->query, "dry_run")) {
        request->report = rollout_preview(core, draft->rollout);
        return 0;
    }
    request->report = json_pack("{ss}", "id", rollout_id(draft->rollout));
    return plan_rollout_from_draft(core, draft->rollout, request->user, change, err);
}

static int answer_start(struct request *request, struct buf *out, struct error *err)
{
    const char *id = json_get_text(request->report, "id");
    return id ? answer_rollout(request, id, out, err) : answer_report(request, out, err);
}

/* The verb is the end of the route's path. */
static int plan_steer(struct request *request, const struct core *core, struct change *change,
                      struct error *err)
{
    const char *verb = strrchr(request->route->path, '/') + 1;
    return plan_rollout_steer(core, request->names[0], verb, request->user, change, err);
}

static const struct field start_query[] = {{.name = "dry_run", .type = FIELD_FLAG}, {0}};

static const struct field list_query[] = {
    {.name = "state", .type = FIELD_WORD, .words = rollout_state_names},
    {.name = "all", .type = FIELD_FLAG},
    {0},
};

static const struct field steps_query[] = {
    SELECT_PARAMETER,
    {.name = "state", .type = FIELD_WORD, .words = step_state_names},
    {0},
};

const struct route rollout_routes[] = {
    {"GET", "/api/v1/rollouts", ROLE_READER, .query = list_query, .paged = true,
     .answer = list_rollouts},
    {"POST", "/api/v1/rollouts", ROLE_ADMIN, .query = start_query, .body = BODY_SMALL,
     .plan = plan_start, .answer = answer_start},
    {"GET", "/api/v1/rollouts/{id}", ROLE_READER, .answer = show},
    {"GET", "/api/v1/rollouts/{id}/steps", ROLE_READER, .query = steps_query, .paged = true,
     .answer = list_steps},
    {"POST", "/api/v1/rollouts/{id}/pause", ROLE_ADMIN, .plan = plan_steer, .answer = show},
    {"POST", "/api/v1/rollouts/{id}/resume", ROLE_ADMIN, .plan = plan_steer, .answer = show},
    {"POST", "/api/v1/rollouts/{id}/abort", ROLE_ADMIN, .plan = plan_steer, .answer = show},
    {"POST", "/api/v1/rollouts/{id}/retry", ROLE_ADMIN, .plan = plan_steer, .answer = show},
    {0},
};
