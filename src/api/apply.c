#include "api/request.h"
#include "core/plan.h"
#include "core/reach.h"
#include "sys/file_store.h"

static int claim_sources(struct file_store *files, const struct entry *check, struct error *err)
{
    const char *path;
    json_t *hash;
    json_object_foreach(json_object_get(check->body, "sources"), path, hash) {
        if (file_store_claim(files, json_string_value(hash)))
            continue;
        error_invalid(err,
                      "the controller does not have the content of %.300s; leave out \"sources\" "
                      "so that `muster apply` uploads it",
                      path);
        error_within(err, "sources");
        error_within(err, check->name);
        return error_within(err, section_names[SECTION_CHECKS]);
    }
    return 0;
}

static int read_file(struct request *request, struct error *err)
{
    request->file = fleet_file_read(request->body, err);
    json_hold(&request->body, NULL);
    if (!request->file)
        return -1;
    if (json_get_flag(request->query, "dry_run"))
        return 0;
    INDEX_FOREACH(struct entry, check, &request->file->sections[SECTION_CHECKS].entries) {
        if (claim_sources(request->api->config.files, check, err) < 0)
            return -1;
    }
    return 0;
}

static int plan_file(struct request *request, const struct core *core, struct change *change,
                     struct error *err)
{
    return plan_apply(core, request->file, json_get_flag(request->query, "prune"), change,
                      &request->report, err);
}

static void free_reach(void *reach)
{
    reach_free(reach);
}

/* A dry run queues too, so that it never sees another change half applied. */
static int plan(struct request *request, const struct core *core, struct change *change,
                struct error *err)
{
    if (!json_get_flag(request->query, "dry_run"))
        return plan_file(request, core, change, err);
    if (!request->progress) {
        struct change discarded = {.now = change->now};
        if (plan_file(request, core, &discarded, err) == 0)
            request_keep(request, reach_new(&core->fleet, &discarded.batch), free_reach);
        change_fini(&discarded);
        return request->progress ? PLAN_UNFINISHED : -1;
    }
    json_t *reach = reach_advance(request->progress, change->now);
    if (!reach)
        return PLAN_UNFINISHED;
    json_put(request->report, "reach", reach);
    return 0;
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
