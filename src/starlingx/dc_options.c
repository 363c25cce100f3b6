/* Strategy options: one row for all subclouds, in a note of its own, and one in the note of each
 * subcloud that differs. */
#include <stdlib.h>

#include "starlingx/dc_notes.h"
#include "starlingx/dc_routes.h"

#define DEFAULT_NOTE "dc-options"
#define DEFAULT_NAME "all clouds default"
#define WORKERS_DEFAULT 10
#define WORKERS_MAX 100

static bool names_default(const char *reference)
{
    return text_equal(reference, "RegionOne") || text_equal(reference, "SystemController");
}

static json_t *default_row(const struct fleet *fleet)
{
    const struct entry *note = index_find(&fleet->notes, DEFAULT_NOTE);
    return note ? note->body : NULL;
}

static json_t *own_row(const struct fleet *fleet, const char *subcloud)
{
    return json_object_get(dc_note(fleet, DC_SUBCLOUD, subcloud), "options");
}

static int64_t workers_of(const json_t *row)
{
    bool parallel = text_equal(json_get_text(row, "worker-apply-type"), "parallel");
    return parallel ? json_get_int(row, "max-parallel-workers", 1) : 1;
}

int64_t dc_hosts_at_once(const struct fleet *fleet, json_t *subclouds)
{
    int64_t hosts = WORKERS_MAX;
    const char *name;
    json_t *value;
    json_object_foreach(subclouds, name, value) {
        const json_t *row = own_row(fleet, name);
        hosts = min_ms(hosts, workers_of(row ? row : default_row(fleet)));
    }
    return hosts;
}

/* `row` may be NULL. */
static json_t *view_row(const char *name, const json_t *row)
{
    json_t *view =
        json_pack("{ss ss ss sI ss ss}", "name", name, "storage-apply-type",
                  json_get_text_or(row, "storage-apply-type", "serial"), "worker-apply-type",
                  json_get_text_or(row, "worker-apply-type", "serial"), "max-parallel-workers",
                  (json_int_t)json_get_int(row, "max-parallel-workers", WORKERS_DEFAULT),
                  "alarm-restriction-type", "relaxed", "default-instance-action", "migrate");
    dc_put_times(view, row);
    return view;
}

static int list(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const struct fleet *fleet = &request->core->fleet;
    json_t *rows = json_pack("[o]", view_row(DEFAULT_NAME, default_row(fleet)));
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        const json_t *row = own_row(fleet, subcloud->name);
        if (row)
            json_array_append_new(rows, view_row(subcloud->name, row));
    }
    return answer_with(out, json_pack("{so}", "sw-update-options", rows));
}

static const struct subcloud *find_with_row(const struct fleet *fleet, const char *reference,
                                            struct error *err)
{
    const struct subcloud *subcloud = dc_find_subcloud(fleet, reference, err);
    if (!subcloud || own_row(fleet, subcloud->name))
        return subcloud;
    error_as(err, ERROR_NOT_FOUND, "the subcloud %s has no options of its own; it uses the default",
             subcloud->name);
    return NULL;
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    const struct fleet *fleet = &request->core->fleet;
    if (names_default(request->names[0]))
        return answer_with(out, view_row(DEFAULT_NAME, default_row(fleet)));
    const struct subcloud *subcloud = find_with_row(fleet, request->names[0], err);
    return subcloud ? answer_with(out, view_row(subcloud->name, own_row(fleet, subcloud->name)))
                    : -1;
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
    const struct fleet *fleet = &core->fleet;
    if (names_default(request->names[0])) {
        batch_put(&change->batch, new_row(request->body, default_row(fleet), change), DC_NOTE_KEY,
                  DEFAULT_NOTE);
        describe(change, NULL, "set");
        return 0;
    }
    const struct subcloud *subcloud = dc_find_subcloud(fleet, request->names[0], err);
    if (!subcloud)
        return -1;
    json_put(dc_note_edit(fleet, change, DC_SUBCLOUD, subcloud->name, subcloud->name), "options",
             new_row(request->body, own_row(fleet, subcloud->name), change));
    describe(change, subcloud, "set");
    return 0;
}

static int plan_delete(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    if (names_default(request->names[0])) {
        batch_delete(&change->batch, DC_NOTE_KEY, DEFAULT_NOTE);
        describe(change, NULL, "reset");
        return 0;
    }
    const struct subcloud *subcloud = find_with_row(&core->fleet, request->names[0], err);
    if (!subcloud)
        return -1;
    json_object_del(dc_note_edit(&core->fleet, change, DC_SUBCLOUD, subcloud->name, subcloud->name),
                    "options");
    describe(change, subcloud, "deleted");
    return 0;
}

static int only_the_default(json_t **value, struct error *err)
{
    static const char *const defaults[] = {"relaxed", "migrate", NULL};
    if (text_find(defaults, json_string_value(*value)) >= 0)
        return 0;
    return error_invalid(err, "Muster cannot pass \"%s\" on to a subcloud; keep the default",
                         json_string_value(*value));
}

static const char *const restrictions[] = {"relaxed", "strict", NULL};
static const char *const instance_actions[] = {"migrate", "stop-start", NULL};

static const struct field keys[] = {
    {"storage-apply-type", FIELD_WORD, .words = dc_apply_types},
    {"worker-apply-type", FIELD_WORD, FIELD_REQUIRED, .words = dc_apply_types},
    {"max-parallel-workers", FIELD_COUNT, FIELD_REQUIRED, .min = 1, .max = WORKERS_MAX},
    {"alarm-restriction-type", FIELD_WORD, .words = restrictions, .check = only_the_default},
    {"default-instance-action", FIELD_WORD, .words = instance_actions, .check = only_the_default},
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
