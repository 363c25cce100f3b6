/* The patch catalogue, and how far each host has followed it. */
#include <stdlib.h>
#include <string.h>

#include "api/frame/input.h"
#include "api/frame/page.h"
#include "api/frame/view.h"
#include "api/resources/patch_survey.h"
#include "api/resources/patch_upload.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"
#include "checks/patch.h"
#include "patching/change.h"
#include "patching/host_view.h"
#include "patching/patch_progress.h"
#include "patchstore/patch_store.h"

static const char *const repo_states[] = {"Available", "Applied", "Committed", NULL};

static bool passes(const void *item, const void *query)
{
    const struct entry *patch = item;
    const char *state = json_get_text(query, "repostate"),
               *release = json_get_text(query, "release");
    return (!state || text_equal(state, json_get_text(patch->body, "state"))) &&
           (!release || patch_is_of_release(patch->body, release));
}

static json_t *view_patch(const void *item, struct request *request)
{
    const struct entry *patch = item;
    return patch_view(request->fetched, patch->name, patch->body);
}

static int list_patches(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const struct patch_progress *progress = request->fetched;
    struct index patches = {0};
    entries_fill(&patches, progress->catalogue);
    struct page_source listing = {&patches, passes, request->query, .view = view_patch};
    int rc = page_list(request, &listing, out);
    entries_fini(&patches);
    return rc;
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    const struct patch_progress *progress = request->fetched;
    const char *id = request->names[0];
    json_t *item = patch_find(progress->catalogue, id, err);
    return item ? answer_with(out, patch_view(progress, id, item)) : -1;
}

struct patch_host_list {
    struct page *page;
    const struct request *request;
    int status;
};

static enum walk_next offer_host(void *context, const void *subcloud, const void *host)
{
    struct patch_host_list *list = context;
    const struct audit *audit = patching_audit(subcloud, host);
    if (!audit)
        return WALK_ON;
    const char *name = target_key(audit_target(audit));
    struct target_info target = fleet_target_info(subcloud, host);
    if (input_allows(list->status, audit->status) &&
        selector_matches(list->request->selector, &target) &&
        page_offer(list->page, page_host_is_after(list->page, target.subcloud, name)))
        page_add(list->page, patch_host_view(list->request->core, audit),
                 xasprintf("%s/%s", target.subcloud, name));
    return page_is_complete(list->page) ? WALK_STOP : WALK_ON;
}

static int list_hosts(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct patch_host_list list = {page_resume(request, out), request,
                                   input_choice(request->query, "status", status_names)};
    return page_walk(request, walk_of_targets(request, offer_host, &list));
}

/* The verb is the end of the route's path. */
static int plan_change(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    const char *verb = strrchr(request->route->path, '/') + 1;
    struct patch_change asked = {
        .verb = (enum patch_verb)text_find(patch_verb_names, verb),
        .ids = json_object_get(request->body, "ids"),
        .all = json_get_flag(request->body, "all"),
        .release = json_get_text(request->body, "release"),
        .select = json_get_text(request->body, "select"),
        .even_unremovable = json_get_flag(request->body, "even_unremovable"),
        .dry_run = json_get_flag(request->query, "dry_run"),
    };
    return plan_patch_change(core, &asked, change, &request->report, err);
}

static int answer_change(struct request *request, struct buf *out, struct error *err)
{
    static const size_t none[STATUS_COUNT];
    const struct check *check = index_find(&core_fleet(request->core)->checks, PATCH_CHECK);
    patch_store_take_released(request->api->resources->patch_store, request->report);
    json_put(request->report, "subclouds",
             view_counts(status_names, check ? check->subclouds : none));
    return answer_report(request, out, err);
}

static void upload(struct request *request)
{
    patch_upload_start(request, NULL);
}

static const struct field list_query[] = {
    {.name = "repostate", .type = FIELD_WORD, .words = repo_states},
    {.name = "release", .type = FIELD_TEXT},
    {0},
};

static const struct field hosts_query[] = {
    SELECT_PARAMETER,
    {.name = "status", .type = FIELD_WORD, .words = status_names},
    {0},
};

static const struct field commit_query[] = {{.name = "dry_run", .type = FIELD_FLAG}, {0}};

static const struct field apply_keys[] = {
    {.name = "ids", .type = FIELD_LIST},
    {.name = "all", .type = FIELD_FLAG},
    {.name = "release", .type = FIELD_TEXT},
    {.name = "select", .type = FIELD_TEXT},
    {0},
};

static const struct field remove_keys[] = {
    {.name = "ids", .type = FIELD_LIST},
    {.name = "even_unremovable", .type = FIELD_FLAG},
    {0},
};

static const struct field commit_keys[] = {
    {.name = "ids", .type = FIELD_LIST},
    {.name = "all", .type = FIELD_FLAG},
    {.name = "release", .type = FIELD_TEXT},
    {0},
};

static const struct field delete_keys[] = {{.name = "ids", .type = FIELD_LIST}, {0}};

const struct route patch_routes[] = {
    {"GET", "/api/v1/patches", ROLE_READER, .query = list_query, .paged = true,
     .fetch = patch_survey_fetch, .answer = list_patches},
    {"POST", "/api/v1/patches", ROLE_ADMIN, .upload = upload},
    {"GET", "/api/v1/patches/-/hosts", ROLE_READER, .query = hosts_query, .paged = true,
     .answer = list_hosts},
    {"POST", "/api/v1/patches/apply", ROLE_ADMIN, .body = BODY_SMALL, .keys = apply_keys,
     .plan = plan_change, .answer = answer_change},
    {"POST", "/api/v1/patches/remove", ROLE_ADMIN, .body = BODY_SMALL, .keys = remove_keys,
     .plan = plan_change, .answer = answer_change},
    {"POST", "/api/v1/patches/commit", ROLE_ADMIN, .query = commit_query, .body = BODY_SMALL,
     .keys = commit_keys, .plan = plan_change, .answer = answer_change},
    {"POST", "/api/v1/patches/delete", ROLE_ADMIN, .body = BODY_SMALL, .keys = delete_keys,
     .plan = plan_change, .answer = answer_change},
    {"GET", "/api/v1/patches/{id}", ROLE_READER, .fetch = patch_survey_fetch, .answer = show},
    {0},
};
