/* `muster apply`: plans a fleet file as one change, or with dry_run only reports what it would do.
 */
#include <stdlib.h>

#include "api/frame/request.h"
#include "api/resources/routes.h"
#include "core/plan.h"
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

static void free_file(void *file)
{
    fleet_file_free(file);
}

static int read_file(struct request *request, struct error *err)
{
    struct fleet_file *file = fleet_file_read(request->body, err);
    json_set_ref(&request->body, NULL);
    if (!file)
        return -1;
    request_keep_prepared(request, file, free_file);
    if (json_get_flag(request->query, "dry_run"))
        return 0;
    INDEX_FOREACH(const struct entry, check, &file->sections[SECTION_CHECKS].entries) {
        if (claim_sources(request->api->files, check, err) < 0)
            return -1;
    }
    return 0;
}

/* What is worked out, a slice at a time, between planning the file and answering. */
struct apply_analysis {
    struct clash_search *clashes; /* NULL once the search has ended. */
    struct impact *impact;        /* For a dry run. */
};

static void free_analysis(void *context)
{
    struct apply_analysis *analysis = context;
    clash_search_free(analysis->clashes);
    if (analysis->impact)
        impact_free(analysis->impact);
    free(analysis);
}

/* The planned checks that Muster will roll out by itself, as [{check, policy}]. */
static json_t *list_enforced(const struct batch *planned)
{
    static const char prefix[] = "check/";
    json_t *enforced = json_array();
    for (size_t i = 0; i < planned->count; i++) {
        const struct record *record = &planned->records[i];
        const char *policy = json_get_text(record->body, "enforce");
        if (policy && text_starts_with(record->key, prefix))
            json_array_append_new(
                enforced,
                json_pack("{ss ss}", "check", record->key + sizeof(prefix) - 1, "policy", policy));
    }
    return enforced;
}

/* A dry run queues too, so that it never sees another change half applied. */
static int plan_file(struct request *request, const struct core *core, struct change *change,
                     struct error *err)
{
    bool dry_run = json_get_flag(request->query, "dry_run");
    struct change discarded = {.now = change->now}, *planned = dry_run ? &discarded : change;
    int rc = plan_fleet_file(core, request->prepared, json_get_flag(request->query, "prune"),
                             planned, &request->report, err);
    if (rc == 0) {
        json_put(request->report, "enforced", list_enforced(&planned->batch));
        struct apply_analysis *analysis = NEW(struct apply_analysis);
        analysis->clashes = clash_search_new(core_fleet(core), &planned->batch);
        analysis->impact = dry_run ? impact_new(core_fleet(core), &planned->batch) : NULL;
        request_keep(request, analysis, free_analysis);
    }
    change_fini(&discarded);
    return rc;
}

static int plan(struct request *request, const struct core *core, struct change *change,
                struct error *err)
{
    if (!request->progress)
        return plan_file(request, core, change, err) < 0 ? -1 : PLAN_UNFINISHED;
    struct apply_analysis *analysis = request->progress;
    if (analysis->clashes) {
        json_t *warnings = clash_search_advance(analysis->clashes);
        if (!warnings)
            return PLAN_UNFINISHED;
        json_array_extend(json_object_get(request->report, "warnings"), warnings);
        json_decref(warnings);
        clash_search_free(analysis->clashes);
        analysis->clashes = NULL;
    }
    json_t *impact = analysis->impact ? impact_advance(analysis->impact, change->now) : NULL;
    if (impact)
        json_put(request->report, "reach", impact);
    return analysis->impact && !impact ? PLAN_UNFINISHED : 0;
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
