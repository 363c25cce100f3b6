#include "core/draft/undo_draft.h"

#include "core/draft/preview.h"
#include "core/model/state.h"
#include "core/rollout/pin.h"

#define NAMED_IN_REFUSAL_MAX 5 /* The rest are counted. */

static const struct field fields[] = {
    {.name = "select", .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY},
    {.name = "now", .type = FIELD_FLAG},
    {0},
};

json_t *undo_draft_record(const struct rollout *source, json_t *written, struct error *err)
{
    static const char *const inherited[] = {"checks",         "policy",       "gates",
                                            "confirm_within", "max_parallel", "hosts_at_once",
                                            "delay",          "max_failures", "min_available",
                                            "before",         "after",        "hook_timeout_ms"};
    if (source->stored.undoes || source->stored.mode != FIX_MODE_WHOLE) {
        error_as(err, ERROR_CONFLICT, "rollout %s %s", rollout_id(source),
                 source->stored.undoes
                     ? "is itself an undo; to make the change again, start a new rollout"
                     : "only prestaged or finalized, which cannot be undone");
        return NULL;
    }
    json_t *record = schema_read(written, fields, NULL, err);
    for (size_t i = 0; record && i < ARRAY_LEN(inherited); i++) {
        json_t *value = json_object_get(source->stored.json, inherited[i]);
        if (value)
            json_object_set(record, inherited[i], value);
    }
    if (record)
        json_put_text(record, "undoes", source->name);
    return record;
}

bool undo_draft_concerns(const struct step *source)
{
    return step_left_change(source) || source->activity != ACTIVITY_IDLE;
}

json_t *undo_draft_lacking(const struct core *core, const struct rollout *draft)
{
    json_t *lacking = json_array();
    INDEX_FOREACH(const struct lane, lane, &draft->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step->blocker == BLOCKER_NO_COPIES &&
                json_array_size(lacking) < ROLLOUT_PREVIEW_STEPS_MAX)
                json_array_append_new(
                    lacking, json_pack("{ss so}", "target", step->label, "why",
                                       json_text(step_why_no_undo(step_undo_source(core, step)))));
        }
    }
    return lacking;
}

int undo_draft_refuse(const struct core *core, const struct rollout *draft, struct error *err)
{
    const char *id = rollout_id(index_find(&core->rollouts.all, draft->stored.undoes));
    json_t *lacking = undo_draft_lacking(core, draft);
    size_t count = json_array_size(lacking);
    struct buf names = {0};
    for (size_t i = 0; i < count && i < NAMED_IN_REFUSAL_MAX; i++)
        buf_printf(&names, "%s%s", i ? ", " : "",
                   json_get_text(json_array_get(lacking, i), "target"));
    if (count > NAMED_IN_REFUSAL_MAX)
        buf_add_text(&names, " and others");
    if (count > 0)
        error_as(err, ERROR_CONFLICT, "rollout %s cannot be undone on %s; on %s, %s", id,
                 buf_text(&names), count > 1 ? "the first" : "that one",
                 json_get_text(json_array_get(lacking, 0), "why"));
    else
        error_as(err, ERROR_CONFLICT,
                 "there is nothing to undo: rollout %s has left no change on any host %s", id,
                 *json_get_text_or(draft->stored.json, "select", "")
                     ? "that the selector matches; check the selector"
                     : "that may be fixed");
    buf_fini(&names);
    json_decref(lacking);
    return -1;
}

static bool shares_a_spec(const struct rollout *a, const struct rollout *b)
{
    for (size_t i = 0; i < a->task_count; i++) {
        if (rollout_fixes(b, a->tasks[i].check) && rollouts_share_pin(a, b, a->tasks[i].check))
            return true;
    }
    return false;
}

/* Enforcement would take each host that is undone for one that has drifted, and change it again. */
static void pause_enforcement(const struct core *core, const struct rollout *source,
                              const struct rollout *draft, struct change *change)
{
    INDEX_FOREACH(const struct rollout, standing, &core->rollouts.standing) {
        if (standing == source || standing->stored.aborted || !shares_a_spec(standing, source))
            continue;
        json_t *record = json_copy(standing->stored.json);
        json_put(record, "paused",
                 json_sprintf("rollout %s undoes the same spec", rollout_id(draft)));
        json_object_del(record, "still_heals");
        batch_put(&change->batch, record, ROLLOUT_KEY, standing->name);
    }
}

/* Undoing some hosts says less than undoing all, so that only pauses the rollout. */
void undo_draft_stop_source(const struct core *core, const struct rollout *draft,
                            struct change *change)
{
    const struct rollout *source = index_find(&core->rollouts.all, draft->stored.undoes);
    bool is_partial = *json_get_text_or(draft->stored.json, "select", "");
    bool may_go_on = rollout_is_standing(source) || rollout_has_work_left(source);
    json_t *record = json_copy(source->stored.json);
    json_put_text(record, "undone_by", draft->name);
    if (source->stored.superseded)
        json_put_flag(record, "was_stopped", true);
    if (!is_partial && (may_go_on || rollout_has_open_failures(source))) {
        rollout_put_abort(record, source);
    } else if (may_go_on) {
        json_put(record, "paused",
                 json_sprintf("rollout %s undoes a part of it", rollout_id(draft)));
        json_object_del(record, "still_heals");
    }
    batch_put(&change->batch, record, ROLLOUT_KEY, source->name);
    pause_enforcement(core, source, draft, change);
}
