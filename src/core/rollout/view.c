#include "core/rollout/view.h"

#include <stdlib.h>
#include <string.h>

#include "core/rollout/min_available.h"
#include "core/rollout/pin.h"
#include "core/rollout/step_detail.h"

bool step_was_needless(const struct step *step)
{
    return step->state == STEP_SKIPPED && text_equal(step->stored.detail, DETAIL_IN_SYNC);
}

json_t *step_json(const struct core *core, const struct step *step, bool for_admin)
{
    const struct task *task = step_task(step);
    bool unfinished = step->state != STEP_COMPLETE && step->state != STEP_SKIPPED;
    char *detail = step_detail(core, step);
    json_t *json =
        json_pack("{so ss ss? ss so ss? so so}", "target", json_string(step->label), "subcloud",
                  step->lane->name, "host", step->host, "state", step_state_names[step->state],
                  "detail", json_text(detail), "check", task && unfinished ? task->check : NULL,
                  "started_at", json_time(step->stored.started_wall_ms), "finished_at",
                  json_time(step_is_over(step) ? step->stored.finished_wall_ms : 0));
    free(detail);
    bool has_begun = step->trial.id && !step->lane->rollout->stored.undoes;
    json_put(json, "wave",
             has_begun ? json_integer((json_int_t)step->trial.wave + 1) : json_null());
    json_put_flag(json, "can_undo",
                  has_begun && trial_left_change(&step->trial) && !step_why_no_undo(step));
    if (for_admin)
        json_put_text(json, "output", step->stored.output);
    return json;
}

/* How much a step says about what the whole rollout waits for. */
static int prominence(const struct step *step)
{
    if (step->state >= STEP_COMPLETE)
        return 0;
    if (step->activity != ACTIVITY_IDLE)
        return step->state == STEP_SOAKING ? 5 : 6;
    if (step->state == STEP_DEFERRED)
        return 1;
    if (step->blocker == BLOCKER_NONE)
        return lane_is_active(step->lane) ? 4 : 2;
    return step->blocker == BLOCKER_AUDITING && step->lane->rollout->opening_ends_ms ? 3 : 2;
}

static json_t *describe_foremost(const struct core *core, const struct rollout *rollout)
{
    const struct step *foremost = NULL;
    int best = 0;
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (prominence(step) > best) {
                best = prominence(step);
                foremost = step;
            }
        }
    }
    if (!foremost)
        return json_null();
    struct buf text = {0};
    size_t alike = rollout->counts[foremost->state];
    if (foremost->state != STEP_PENDING && alike > 1)
        buf_printf(&text, "%s %s steps, such as ", count_text(alike).text,
                   step_state_names[foremost->state]);
    char *detail = step_detail(core, foremost);
    buf_printf(&text, "%s: %s", foremost->label, detail);
    free(detail);
    json_t *json = json_text(text.data);
    buf_fini(&text);
    return json;
}

static json_t *describe_wait(const struct core *core, const struct rollout *rollout)
{
    if (rollout->state != ROLLOUT_PAUSED)
        return rollout->stored.ended ? json_null() : describe_foremost(core, rollout);
    char *advice = rollout_describe_dead_end(core, rollout);
    if (advice) {
        json_t *text = json_sprintf("an operator to %s", advice);
        free(advice);
        return text;
    }
    const char *verbs = rollout->failures ? "retry, resume or abort" : "resume or abort";
    if (rollout->stored.paused)
        return json_sprintf("an operator to %s it, as %s", verbs, rollout->stored.paused);
    const char *changed = rollout_changed_check(core, rollout);
    return json_sprintf("an operator to %s it, as the check %s changed after it started", verbs,
                        changed ? changed : "that it fixes");
}

static json_t *id_of(const char *name)
{
    return json_text(name ? name + strspn(name, "0") : NULL);
}

static size_t count_undoing(const struct rollout *rollout)
{
    size_t undoing = 0;
    for (size_t i = 0; rollout->under_way > 0 && i < rollout->lanes.count; i++) {
        const struct lane *lane = index_at(&rollout->lanes, i);
        INDEX_FOREACH(const struct step, step, &lane->steps)
            undoing +=
                step->activity != ACTIVITY_IDLE && step_is_undoing(step) && !step_is_over(step);
    }
    return undoing;
}

static void put_policy(json_t *json, const struct rollout *rollout)
{
    const struct policy *policy = &rollout->stored.policy;
    json_put_text(json, "policy", json_get_text(rollout->stored.json, "policy"));
    json_put(json, "gates", policy->gates ? json_incref(policy->gates) : json_array());
    json_put_int(json, "max_parallel", (int64_t)policy->max_parallel);
    json_put_int(json, "hosts_at_once", (int64_t)policy->hosts_at_once);
    json_put_text(json, "delay", duration_text(policy->delay_ms).text);
    json_put_int(json, "canary", (int64_t)rollout->stored.canary);
    json_put_int(json, "max_failures", (int64_t)rollout_failure_budget(rollout));
    json_put(json, "waves", policy->waves ? json_incref(policy->waves) : json_array());
    json_put_text(json, "first", policy->first);
    json_put_text(json, "soak", duration_text(policy->soak_ms).text);
    json_put_flag(json, "undo", policy->undo);
    json_put_text(json, "confirm_within", duration_text(policy->confirm_within_ms).text);
    json_put_int(json, "min_available", (int64_t)policy->min_available);
}

static void put_progress(json_t *json, const struct rollout *rollout)
{
    json_put_int(json, "wave", (int64_t)rollout->wave + 1);
    json_put_int(json, "failures", (int64_t)rollout->failures);
    json_put_int(json, "undoing", (int64_t)count_undoing(rollout));
    json_put_flag(json, "enforces", rollout->stored.enforces);
    json_put(json, "undoes", id_of(rollout->stored.undoes));
    json_put(json, "undone_by", id_of(rollout->stored.undone_by));
}

json_t *rollout_json(const struct core *core, const struct rollout *rollout)
{
    const struct rollout_record *stored = &rollout->stored;
    const size_t *counts = rollout->counts;
    json_t *by_state = json_object();
    size_t total = 0;
    for (size_t i = 0; i < STEP_STATE_COUNT; i++) {
        json_put_int(by_state, step_state_names[i], (int64_t)counts[i]);
        total += counts[i];
    }
    json_t *json = json_pack("{ss ss so sb sI so}", "id", rollout_id(rollout), "state",
                             rollout_state_names[rollout->state], "waiting_for",
                             describe_wait(core, rollout), "only_deferred",
                             rollout->state == ROLLOUT_RUNNING && !counts[STEP_PENDING] &&
                                 !counts[STEP_RUNNING] && !counts[STEP_SOAKING],
                             "total", (json_int_t)total, "counts", by_state);
    static const char *const copied[] = {"user", "created_at", "ended_at", "checks", "select"};
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        json_put(json, copied[i], json_incref(json_object_get(stored->json, copied[i])));
    put_policy(json, rollout);
    put_progress(json, rollout);
    json_put_int(json, "drained", (int64_t)rollout_count_left_drained(core, rollout));
    json_put_flag(json, "force", stored->force);
    json_put_flag(json, "prestage", stored->mode == FIX_MODE_PRESTAGE);
    json_put_flag(json, "finalize", stored->mode == FIX_MODE_FINALIZE);
    static const char *const mappings[] = {"site_options", "site_options_by_subcloud"};
    for (size_t i = 0; i < ARRAY_LEN(mappings); i++) {
        json_t *mapping = json_object_get(stored->json, mappings[i]);
        json_put(json, mappings[i], mapping ? json_incref(mapping) : json_object());
    }
    return json;
}
