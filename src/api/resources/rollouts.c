/* Starting, following, steering and undoing rollouts. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/frame/input.h"
#include "api/frame/page.h"
#include "api/resources/routes.h"
#include "sys/clock.h"
#include "sys/file_store.h"

/* Until the last of the soaks that have begun ends, in whole seconds. */
static int64_t soak_left_ms(const struct rollout *rollout)
{
    int64_t wall_ms = clock_now().wall_ms, left_ms = 0;
    for (size_t i = 0; rollout->counts[STEP_SOAKING] > 0 && i < rollout->lanes.count; i++) {
        const struct lane *lane = index_at(&rollout->lanes, i);
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step->state == STEP_SOAKING)
                left_ms = max_ms(left_ms, step->stored.soak_ends_wall_ms - wall_ms);
        }
    }
    left_ms = min_ms(left_ms, rollout->stored.policy.soak_ms);
    return left_ms - left_ms % SECOND_MS;
}

static json_t *view_rollout(const void *item, struct request *request)
{
    const struct rollout *rollout = item;
    json_t *view = rollout_json(request->core, rollout);
    json_object_update(view, json_object_get(view, "counts"));
    json_put_flag(view, "superseded", rollout->stored.superseded);
    json_put_text(view, "soak_left", duration_text(soak_left_ms(rollout)).text);
    return view;
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    const struct rollout *rollout = rollout_find(request->core, request->names[0], err);
    return rollout ? answer_with(out, view_rollout(rollout, request)) : -1;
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
    struct page_source listing = {core_rollouts(request->core), is_listed, &filter,
                                  .view = view_rollout};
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

struct step_list {
    struct page *page;
    const struct request *request;
    int state;
};

static const struct index *steps_of(const void *item)
{
    const struct lane *lane = item;
    return &lane->steps;
}

static enum walk_next offer_step(void *context, const void *item, const void *part)
{
    const struct step_list *list = context;
    const struct request *request = list->request;
    const struct lane *lane = item;
    const struct step *step = part;
    if (step && input_allows(list->state, step->state) && step_is_selected(step, request) &&
        page_offer(list->page, page_host_is_after(list->page, lane->name, step->name)))
        page_add(list->page, step_json(request->core, step, request->role == ROLE_ADMIN),
                 xasprintf("%s/%s", lane->name, step->name));
    return page_is_complete(list->page) ? WALK_STOP : WALK_ON;
}

static int list_steps(struct request *request, struct buf *out, struct error *err)
{
    const struct rollout *rollout = rollout_find(request->core, request->names[0], err);
    if (!rollout)
        return -1;
    struct step_list list = {page_resume(request, out), request,
                             input_choice(request->query, "state", step_state_names)};
    return page_walk(request, (struct walk){&rollout->lanes, steps_of, offer_step, &list});
}

static void free_draft(void *draft)
{
    rollout_draft_free(draft);
}

/* -1 if the file is not at hand, as just after a failover. */
static int64_t stored_size(const struct file_store *files, const char *hash)
{
    struct error ignored;
    struct stat status;
    int fd = file_store_read_now(files, hash, &ignored);
    if (fd < 0)
        return -1;
    int64_t size = fstat(fd, &status) == 0 ? status.st_size : -1;
    close(fd);
    return size;
}

/* Complete a dry run's download_bytes; see core/draft/effects.h. */
static void add_sizes_of_files(const struct file_store *files, json_t *preview)
{
    int64_t bytes = json_get_int(preview, "download_bytes", 0);
    size_t missing = 0;
    const char *hash;
    json_t *downloads;
    json_object_foreach(json_object_get(preview, "unsized_files"), hash, downloads) {
        int64_t size = stored_size(files, hash);
        if (size < 0)
            missing++;
        else
            bytes += size * json_integer_value(downloads);
    }
    json_object_del(preview, "unsized_files");
    json_put_int(preview, "download_bytes", bytes);
    if (missing > 0)
        json_array_append_new(
            json_object_get(preview, "notes"),
            json_sprintf("the downloads leave out %s that the controller does not have at hand",
                         count_of(missing, "file").text));
}

/* Take the request's draft a slice further. Once it is finished, start it or only report on it. */
static int plan_draft(struct request *request, const struct core *core, struct change *change,
                      struct error *err)
{
    struct rollout_draft *draft = request->progress;
    int rc = draft ? rollout_draft_advance(core, draft, err) : -1;
    if (rc != 0)
        return rc;
    if (draft->nothing_to_do) {
        request->report = json_pack("{sb}", "nothing_to_do", true);
        return 0;
    }
    if (json_get_flag(request->query, "dry_run")) {
        request->report = rollout_preview(core, draft->rollout);
        add_sizes_of_files(request->api->files, request->report);
        return 0;
    }
    request->report = json_pack("{ss so}", "id", rollout_id(draft->rollout), "warnings",
                                draft_warnings(core, draft->rollout));
    return plan_rollout_from_draft(core, draft->rollout, request->user, change, err);
}

static int plan_start(struct request *request, const struct core *core, struct change *change,
                      struct error *err)
{
    if (!request->progress)
        request_keep(request, rollout_draft_for_operator(core, request->body, err), free_draft);
    return plan_draft(request, core, change, err);
}

static int plan_undo(struct request *request, const struct core *core, struct change *change,
                     struct error *err)
{
    if (!request->progress)
        request_keep(request, rollout_draft_undo(core, request->names[0], request->body, err),
                     free_draft);
    const struct rollout_draft *draft = request->progress;
    int rc = plan_draft(request, core, change, err);
    if (rc == 0)
        json_put(request->report, "lacking", undo_draft_lacking(core, draft->rollout));
    return rc;
}

/* The rollout that was started, with what its plan has to add; or else the report alone. */
static int answer_start(struct request *request, struct buf *out, struct error *err)
{
    const char *id = json_get_text(request->report, "id");
    if (!id)
        return answer_report(request, out, err);
    const struct rollout *rollout = rollout_find(request->core, id, err);
    if (!rollout)
        return -1;
    json_t *view = view_rollout(rollout, request);
    json_object_update(view, request->report);
    return answer_with(out, view);
}

/* The verb is the end of the route's path. */
static int plan_steer(struct request *request, const struct core *core, struct change *change,
                      struct error *err)
{
    const char *verb = strrchr(request->route->path, '/') + 1;
    return plan_rollout_steer(core, request->names[0], verb, request->user, change, err);
}

static int plan_abort_all(struct request *request, const struct core *core, struct change *change,
                          struct error *err)
{
    (void)err;
    plan_rollouts_abort_all(core, change, &request->report);
    return 0;
}

/* Enforcement that was idle is not aborted, which whoever wants a full stop must know. */
static int answer_aborted(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    json_t *idle = json_array();
    INDEX_FOREACH(const struct rollout, rollout, core_rollouts(request->core)) {
        if (rollout_is_standing(rollout) && !rollout->stored.aborted && !rollout->stored.paused)
            json_array_append_new(idle, json_string(rollout_id(rollout)));
    }
    return answer_with(out,
                       json_pack("{sO so}", "aborted", request->report, "still_enforcing", idle));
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
    {"POST", "/api/v1/rollouts/abort", ROLE_ADMIN, .plan = plan_abort_all,
     .answer = answer_aborted},
    {"GET", "/api/v1/rollouts/{id}", ROLE_READER, .answer = show},
    {"GET", "/api/v1/rollouts/{id}/steps", ROLE_READER, .query = steps_query, .paged = true,
     .answer = list_steps},
    {"POST", "/api/v1/rollouts/{id}/pause", ROLE_ADMIN, .plan = plan_steer, .answer = show},
    {"POST", "/api/v1/rollouts/{id}/resume", ROLE_ADMIN, .plan = plan_steer, .answer = show},
    {"POST", "/api/v1/rollouts/{id}/abort", ROLE_ADMIN, .plan = plan_steer, .answer = show},
    {"POST", "/api/v1/rollouts/{id}/retry", ROLE_ADMIN, .plan = plan_steer, .answer = show},
    {"POST", "/api/v1/rollouts/{id}/undo", ROLE_ADMIN, .query = start_query, .body = BODY_SMALL,
     .plan = plan_undo, .answer = answer_start},
    {0},
};
