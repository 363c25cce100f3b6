/* The routes of `dcmanager strategy-config`. */
#include <stdlib.h>

#include "api/frame/walk.h"
#include "dcmanager/common/format.h"
#include "dcmanager/common/rows.h"
#include "dcmanager/routes/routes.h"
#include "dcmanager/strategy/options.h"

#define DEFAULT_NAME "all clouds default"
#define WORKERS_DEFAULT 10

/* The most worker hosts that VIM patches at once. A higher setting gets 400. */
#define WORKERS_MAX 100

static bool names_default(const char *reference)
{
    return text_equal(reference, "RegionOne") || text_equal(reference, "SystemController");
}

static void copy_or(json_t *view, const json_t *row, const char *key, const char *fallback)
{
    json_put_text(view, key, json_get_text_or(row, key, fallback));
}

/* `subcloud` is NULL for the default row. */
static json_t *view_row(const struct fleet *fleet, const struct subcloud *subcloud)
{
    const json_t *row =
        subcloud ? dc_options_own(fleet, subcloud->name) : dc_options_default(fleet);
    json_t *view = json_object();
    json_put_text(view, "name", subcloud ? subcloud->name : DEFAULT_NAME);
    copy_or(view, row, "storage-apply-type", "serial");
    copy_or(view, row, "worker-apply-type", "serial");
    json_put_int(view, "max-parallel-workers",
                 json_get_int(row, "max-parallel-workers", WORKERS_DEFAULT));
    copy_or(view, row, "alarm-restriction-type", "relaxed");
    copy_or(view, row, "default-instance-action", "migrate");
    dc_put_times(view, row);
    return view;
}

struct option_rows {
    const struct fleet *fleet;
    struct buf *out;
};

static enum walk_next add_own_row(void *context, const void *item, const void *part)
{
    (void)part;
    const struct option_rows *rows = context;
    const struct subcloud *subcloud = item;
    if (dc_options_own(rows->fleet, subcloud->name))
        dc_rows_add(rows->out, view_row(rows->fleet, subcloud));
    return WALK_ON;
}

static int list(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct option_rows rows = {core_fleet(request->core), out};
    if (dc_rows_begin(out, "sw-update-options"))
        dc_rows_add(out, view_row(rows.fleet, NULL));
    bool is_whole = walk_advance(request, walk_of_subclouds(request, add_own_row, &rows));
    return is_whole ? dc_rows_end(out) : ANSWER_UNFINISHED;
}

static const struct subcloud *find_with_row(const struct fleet *fleet, const char *reference,
                                            struct error *err)
{
    const struct subcloud *subcloud = dc_find_subcloud(fleet, reference, err);
    if (!subcloud || dc_options_own(fleet, subcloud->name))
        return subcloud;
    error_as(err, ERROR_NOT_FOUND, "the subcloud %s has no options of its own; it uses the default",
             subcloud->name);
    return NULL;
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    const struct fleet *fleet = core_fleet(request->core);
    if (names_default(request->names[0]))
        return answer_with(out, view_row(fleet, NULL));
    const struct subcloud *subcloud = find_with_row(fleet, request->names[0], err);
    return subcloud ? answer_with(out, view_row(fleet, subcloud)) : -1;
}

/* `subcloud` is NULL for the default row. */
static void describe(struct change *change, const struct subcloud *subcloud, const char *verb)
{
    char *entity = subcloud ? fleet_entity(subcloud, NULL) : xstrdup("fleet");
    change_describe(change, "strategy-options-changed", entity, "%s the strategy options of %s",
                    verb, subcloud ? subcloud->name : "all subclouds");
    free(entity);
}

static json_t *new_row(json_t *body, const json_t *old, const struct change *change)
{
    json_t *row = json_copy(body);
    json_put(row, old ? "updated_at" : "created_at", json_time(change->now.wall_ms));
    if (old)
        json_put_text(row, "created_at", json_get_text(old, "created_at"));
    return row;
}

static int plan_update(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    const struct fleet *fleet = core_fleet(core);
    if (names_default(request->names[0])) {
        batch_put(&change->batch, new_row(request->body, dc_options_default(fleet), change),
                  DC_NOTE_KEY, DC_OPTIONS_NOTE);
        describe(change, NULL, "set");
        return 0;
    }
    const struct subcloud *subcloud = dc_find_subcloud(fleet, request->names[0], err);
    if (!subcloud || dc_options_check_one(subcloud, request->body, err) < 0)
        return -1;
    json_put(dc_note_edit(fleet, change, DC_SUBCLOUD, subcloud->name, subcloud->name), "options",
             new_row(request->body, dc_options_own(fleet, subcloud->name), change));
    describe(change, subcloud, "set");
    return 0;
}

static int plan_delete(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    if (names_default(request->names[0])) {
        batch_delete(&change->batch, DC_NOTE_KEY, DC_OPTIONS_NOTE);
        describe(change, NULL, "reset");
        return 0;
    }
    const struct subcloud *subcloud = find_with_row(core_fleet(core), request->names[0], err);
    if (!subcloud)
        return -1;
    json_object_del(
        dc_note_edit(core_fleet(core), change, DC_SUBCLOUD, subcloud->name, subcloud->name),
        "options");
    describe(change, subcloud, "deleted");
    return 0;
}

static const char *const restrictions[] = {"relaxed", "strict", NULL};
static const char *const instance_actions[] = {"migrate", "stop-start", NULL};

static const struct field keys[] = {
    {"storage-apply-type", FIELD_WORD, .words = dc_apply_types},
    {"worker-apply-type", FIELD_WORD, FIELD_REQUIRED, .words = dc_apply_types},
    {"max-parallel-workers", FIELD_COUNT, FIELD_REQUIRED, .min = 1, .max = WORKERS_MAX},
    {"alarm-restriction-type", FIELD_WORD, .words = restrictions},
    {"default-instance-action", FIELD_WORD, .words = instance_actions},
    {0},
};

const struct route dc_option_routes[] = {
    {"GET", "/v1.0/sw-update-options/?", ROLE_READER, .answer = list},
    {"GET", "/v1.0/sw-update-options/{subcloud}", ROLE_READER, .answer = show},
    {"POST", "/v1.0/sw-update-options/{subcloud}", ROLE_ADMIN, .body = BODY_SMALL, .keys = keys,
     .plan = plan_update, .answer = show},
    {"DELETE", "/v1.0/sw-update-options/{subcloud}", ROLE_ADMIN, .plan = plan_delete,
     .answer = dc_answer_null},
    {0},
};
