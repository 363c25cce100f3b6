/* `muster apply`: plans a fleet file as one change, or with dry_run only reports what it would do.
 */
#include "api/resources/apply.h"

#include <stdlib.h>

#include "api/resources/report_diffs.h"
#include "api/resources/routes.h"
#include "core/fleet.h"
#include "sys/file_store.h"

static int claim_sources(struct file_store *files, const struct entry *check, bool reverts,
                         struct error *err)
{
    const char *path;
    json_t *hash;
    json_object_foreach(json_object_get(check->body, "sources"), path, hash) {
        if (file_store_claim(files, json_string_value(hash)))
            continue;
        if (reverts)
            return error_as(err, ERROR_CONFLICT,
                            "the controller no longer has the content that %.300s of the check %s "
                            "had then; apply a fleet file with it",
                            path, check->name);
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

int apply_prepare(struct request *request, struct fleet_file *file, struct error *err)
{
    request_keep_prepared(request, file, free_file);
    if (json_get_flag(request->query, "dry_run") && !file->reverts)
        return 0;
    INDEX_FOREACH(const struct entry, check, &file->sections[SECTION_CHECKS].entries) {
        if (claim_sources(request->api->files, check, file->reverts, err) < 0)
            return -1;
    }
    return 0;
}

static int read_file(struct request *request, struct error *err)
{
    json_t *document = report_diffs_split_body(request, err);
    struct fleet_file *file = document ? fleet_file_read(document, err) : NULL;
    json_decref(document);
    return file ? apply_prepare(request, file, err) : -1;
}

/* An apply is planned and then reviewed, each a slice at a time. */
struct progress {
    struct fleet_plan *plan; /* NULL once it has ended. */
    struct review *review;
};

static void free_progress(void *kept)
{
    struct progress *progress = kept;
    if (progress->plan)
        fleet_plan_free(progress->plan);
    if (progress->review)
        review_free(progress->review);
    free(progress);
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

static int plan_slice(struct request *request, struct change *planned, struct error *err)
{
    struct progress *progress = request->progress;
    int rc = fleet_plan_advance(progress->plan, planned, &request->report, err);
    if (rc != 0)
        return rc;
    fleet_plan_free(progress->plan);
    progress->plan = NULL;
    const char *message = json_get_text_or(request->query, "message", "");
    planned->message = *message ? message : NULL;
    json_put(request->report, "enforced", list_enforced(&planned->batch));
    return PLAN_UNFINISHED;
}

/* A dry run queues too, so that it never sees another change half applied. */
int apply_plan(struct request *request, const struct core *core, struct change *change,
               struct error *err)
{
    bool dry_run = json_get_flag(request->query, "dry_run");
    struct progress *progress = request->progress;
    if (!progress) {
        unsigned options = (json_get_flag(request->query, "prune") ? APPLY_PRUNES : 0) |
                           (dry_run ? APPLY_SHOWS_VALUES : 0);
        progress = request_keep(request, NEW(struct progress), free_progress);
        progress->plan = fleet_plan_new(core, request->prepared, options);
    }
    struct change *planned = request_change(request, change);
    if (progress->plan)
        return plan_slice(request, planned, err);
    if (!progress->review)
        progress->review = review_new(core_fleet(core), &planned->batch, dry_run);
    return review_advance(progress->review, change->now, request->report, err);
}

int apply_answer(struct request *request, struct buf *out, struct error *err)
{
    if (!json_get_flag(request->query, "dry_run"))
        return answer_report(request, out, err);
    answer_finish_report(request);
    return request_reply_from_pool(request, report_diffs_add, err);
}

static const struct field query[] = {
    DRY_RUN_PARAMETER,
    MESSAGE_PARAMETER,
    {.name = "prune", .type = FIELD_FLAG},
    {0},
};

const struct route apply_routes[] = {
    {"POST", "/api/v1/apply", ROLE_ADMIN, .query = query, .body = BODY_LARGE, .prepare = read_file,
     .plan = apply_plan, .answer = apply_answer},
    {0},
};
