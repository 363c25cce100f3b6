/* Creating, applying, aborting and deleting the strategy. */
#include <stdlib.h>

#include "api/frame/slice.h"
#include "dcmanager/common/format.h"
#include "dcmanager/common/rows.h"
#include "dcmanager/routes/routes.h"
#include "dcmanager/strategy/draft.h"
#include "dcmanager/strategy/goal_version.h"
#include "dcmanager/strategy/progress.h"
#include "dcmanager/strategy/types.h"

static json_t *stored(const struct core *core)
{
    const struct entry *note = index_find(&core_fleet(core)->notes, DC_STRATEGY_NOTE);
    return note ? note->body : NULL;
}

/* The strategy, if it is of the query's type. Its absence is an error of the kind given. */
static json_t *find(const struct request *request, enum error_kind kind, struct error *err)
{
    const char *type = json_get_text(request->query, "type");
    json_t *note = stored(request->core);
    if (type && !dc_strategy_type(type, err))
        return NULL;
    if (note && (!type || text_equal(type, json_get_text(note, "type"))))
        return note;
    error_as(err, kind, "there is no %s%sstrategy; create one first", type ? type : "",
             type ? " " : "");
    return NULL;
}

static json_t *view_strategy(const json_t *note, const char *state)
{
    json_t *view = json_pack("{sO sO? sO sO ss so}", "type", json_object_get(note, "type"),
                             "subcloud-apply-type", json_object_get(note, "apply_type"),
                             "max-parallel-subclouds",
                             json_object_get(json_object_get(note, "request"), "max_parallel"),
                             "stop-on-failure", json_object_get(note, "stop_on_failure"), "state",
                             state, "extra-args", dc_strategy_view_extra(note));
    dc_put_times(view, note);
    return view;
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    const json_t *note = find(request, ERROR_NOT_FOUND, err);
    return note ? answer_with(out, view_strategy(note, dc_strategy_state(request->core, note)))
                : -1;
}

static int plan_create(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    if (stored(core))
        return error_as(err, ERROR_CONFLICT, "a %s strategy exists; delete it first",
                        json_get_text(stored(core), "type"));
    json_t *note = dc_strategy_draft(core, request->body, change, err);
    if (!note)
        return -1;
    const char *version = json_get_text(request->body, "to-version");
    change_describe(change, "strategy-created", "fleet", "created a %s strategy for %s%s%s",
                    json_get_text(note, "type"),
                    count_of(json_object_size(json_object_get(note, "subclouds")), "subcloud").text,
                    version ? ", with the desired version set to " : "", version ? version : "");
    batch_put(&change->batch, note, DC_NOTE_KEY, DC_STRATEGY_NOTE);
    return 0;
}

static int refuse_state(const char *state, const char *verb, struct error *err)
{
    return error_as(err, ERROR_CONFLICT, "the strategy's state is %s, so it cannot be %s", state,
                    verb);
}

static int plan_action(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    json_t *old = find(request, ERROR_CONFLICT, err);
    if (!old)
        return -1;
    const char *state = dc_strategy_state(core, old);
    bool applies = text_equal(json_get_text(request->body, "action"), "apply");
    if (!text_equal(state, applies ? "initial" : "applying"))
        return refuse_state(state, applies ? "applied" : "aborted", err);

    char *id = xstrdup(json_get_text(old, "rollout"));
    int rc = applies ? dc_strategy_start(core, old, request->user, change, &id, err)
                     : plan_rollout_steer(core, id, "abort", request->user, change, err);
    json_t *note = json_copy(old);
    json_put_text(note, "rollout", id);
    json_put(note, "updated_at", json_time(change->now.wall_ms));
    batch_put(&change->batch, note, DC_NOTE_KEY, DC_STRATEGY_NOTE);
    free(id);
    return rc;
}

static int plan_delete(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    const json_t *note = find(request, ERROR_CONFLICT, err);
    if (!note)
        return -1;
    const char *state = dc_strategy_state(core, note);
    if (text_equal(state, "applying") || text_equal(state, "aborting"))
        return refuse_state(state, "deleted until it has ended", err);
    /* A rollout that has failed would otherwise keep its alarm, or stay paused. */
    const struct rollout *rollout = dc_strategy_rollout(core, note);
    if (rollout && text_equal(state, "failed") &&
        plan_rollout_steer(core, rollout_id(rollout), "abort", request->user, change, err) < 0)
        return -1;
    request->report = view_strategy(note, "deleting");
    batch_delete(&change->batch, DC_NOTE_KEY, DC_STRATEGY_NOTE);
    bool restored = dc_version_restore(core, note, change);
    change_describe(change, "strategy-deleted", "fleet", "deleted the %s strategy, which was %s%s",
                    json_get_text(note, "type"), state,
                    restored ? ", and put the desired version back" : "");
    return 0;
}

static int show_deleted(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    return answer_with(out, json_incref(request->report));
}

struct step_list {
    json_t *note; /* As it was when the list was asked for. */
    void *next;   /* An iterator over its subclouds. */
};

static void free_step_list(void *context)
{
    struct step_list *list = context;
    json_decref(list->note);
    free(list);
}

static int list_steps(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct step_list *list = request->progress;
    if (dc_rows_begin(out, "strategy-steps")) {
        list = request_keep(request, NEW(struct step_list), free_step_list);
        list->note = json_incref(stored(request->core));
        list->next = json_object_iter(json_object_get(list->note, "subclouds"));
    }
    json_t *subclouds = json_object_get(list->note, "subclouds");
    while (list->next) {
        dc_rows_add(out, dc_step_view(request->core, list->note, json_object_iter_key(list->next)));
        list->next = json_object_iter_next(subclouds, list->next);
        if (list->next && slice_is_over(request))
            return ANSWER_UNFINISHED;
    }
    return dc_rows_end(out);
}

static int show_step(struct request *request, struct buf *out, struct error *err)
{
    const json_t *note = find(request, ERROR_NOT_FOUND, err);
    if (!note)
        return -1;
    json_t *step = dc_step_view(request->core, note, request->names[0]);
    return step ? answer_with(out, step)
                : error_as(err, ERROR_NOT_FOUND, "the strategy has no step for \"%.100s\"",
                           request->names[0]);
}

static const struct field query[] = {{.name = "type"}, {0}};

static const char *const actions[] = {"apply", "abort", NULL};

static const struct field action_keys[] = {
    {.name = "action", .type = FIELD_WORD, .flags = FIELD_REQUIRED, .words = actions},
    {0},
};

const struct route dc_strategy_routes[] = {
    {"GET", "/v1.0/sw-update-strategy/?", ROLE_READER, .query = query, .answer = show},
    {"POST", "/v1.0/sw-update-strategy/?", ROLE_ADMIN, .body = BODY_SMALL, .keys = dc_strategy_keys,
     .plan = plan_create, .answer = show},
    {"DELETE", "/v1.0/sw-update-strategy/?", ROLE_ADMIN, .query = query, .plan = plan_delete,
     .answer = show_deleted},
    {"POST", "/v1.0/sw-update-strategy/actions", ROLE_ADMIN, .query = query, .body = BODY_SMALL,
     .keys = action_keys, .plan = plan_action, .answer = show},
    {"GET", "/v1.0/sw-update-strategy/steps/?", ROLE_READER, .answer = list_steps},
    {"GET", "/v1.0/sw-update-strategy/steps/{subcloud}", ROLE_READER, .answer = show_step},
    {0},
};
