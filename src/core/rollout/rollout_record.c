#include "core/rollout/rollout_record.h"

#include <stdlib.h>

static size_t count_in(json_t *json, const char *key, int64_t fallback)
{
    return (size_t)json_get_int(json, key, fallback);
}

static void decode_tasks(struct rollout *rollout)
{
    json_t *pins = json_object_get(rollout->stored.json, "pins");
    rollout->task_count = 0;
    for (size_t i = 0; i < json_array_size(rollout->stored.checks); i++) {
        const char *check = json_string_value(json_array_get(rollout->stored.checks, i));
        size_t phases = count_in(json_object_get(pins, check), "phases", 0);
        for (size_t phase = 0; phase == 0 || phase < phases; phase++) {
            rollout->tasks =
                xreallocarray(rollout->tasks, rollout->task_count + 1, sizeof(struct task));
            rollout->tasks[rollout->task_count++] = (struct task){check, phase, phases};
        }
    }
}

static enum fix_mode mode_in(json_t *json)
{
    return json_get_flag(json, "prestage")   ? FIX_MODE_PRESTAGE
           : json_get_flag(json, "finalize") ? FIX_MODE_FINALIZE
                                             : FIX_MODE_WHOLE;
}

void rollout_decode(struct rollout *rollout, json_t *json)
{
    json_decref(rollout->stored.json);
    rollout->stored = (struct rollout_record){
        .json = json_incref(json),
        .checks = json_object_get(json, "checks"),
        .gates = json_object_get(json, "gates"),
        .max_parallel = count_in(json, "max_parallel", 1),
        .hosts_at_once = count_in(json, "hosts_at_once", 1),
        .canary = count_in(json, "canary", 0),
        .max_failures = count_in(json, "max_failures", 0),
        .delay_ms = json_get_duration_ms(json, "delay", 0),
        .force = json_get_flag(json, "force"),
        .mode = mode_in(json),
        .aborted = json_get_flag(json, "aborted"),
        .retried = json_get_flag(json, "retried"),
        .ended = json_object_get(json, "ended_at") != NULL,
        .paused = json_get_text(json, "paused"),
        .forgiven = count_in(json, "forgiven", 0),
    };
    decode_tasks(rollout);
}

struct rollout *rollout_new(const char *name, json_t *record)
{
    struct rollout *rollout = NEW(struct rollout);
    rollout->name = xstrdup(name);
    rollout_decode(rollout, record);
    return rollout;
}

void step_set_state(struct step *step, enum step_state state)
{
    size_t *counts = step->lane->rollout->counts;
    counts[step->state]--;
    counts[state]++;
    step->state = state;
}

/* The first release stored only when the step had started and when its fix was due to end. */
static int64_t fix_ms_of_first_release(json_t *json)
{
    int64_t span_ms =
        json_get_int(json, "deadline_wall_ms", 0) - json_get_int(json, "started_wall_ms", 0);
    return min_ms(span_ms, DAY_MS);
}

static void decode_step(struct step *step, json_t *json)
{
    int state = text_find(step_state_names, json_get_text(json, "state"));
    json_decref(step->stored.json);
    step->stored = (struct step_record){
        .json = json_incref(json),
        .state = state < 0 ? STEP_PENDING : (enum step_state)state,
        .position = count_in(json, "position", 0),
        .touched = json_get_flag(json, "touched"),
        .on_trial = json_get_flag(json, json_object_get(json, "fix_ms") ? "on_trial" : "touched"),
        .at_gate = json_get_flag(json, "at_gate"),
        .pin = json_get_text(json, "pin"),
        .fix_id = json_get_text(json, "fix_id"),
        .fix_ms = json_get_int(json, "fix_ms", fix_ms_of_first_release(json)),
        .started_wall_ms = json_get_int(json, "started_wall_ms", 0),
        .finished_wall_ms = json_get_int(json, "finished_wall_ms", 0),
        .detail = json_get_text(json, "detail"),
        .output = json_get_text(json, "output"),
    };
    step_set_state(step, step->stored.state);
    if (step->activity == ACTIVITY_IDLE)
        step->position = step->stored.position;
    if (step_is_over(step))
        step->opened = false; /* A retry audits it afresh. */
}

struct step *rollout_put_step(struct rollout *rollout, const char *subcloud, const char *name,
                              json_t *record)
{
    struct lane *lane = index_find(&rollout->lanes, subcloud);
    if (!lane) {
        lane = NEW(struct lane);
        *lane = (struct lane){.name = xstrdup(subcloud), .rollout = rollout};
        index_add(&rollout->lanes, lane);
    }
    struct step *step = index_find(&lane->steps, name);
    if (!step) {
        step = NEW(struct step);
        *step = (struct step){.name = xstrdup(name), .lane = lane, .blocker = BLOCKER_NONE};
        step->host = target_key_is_host(name) ? step->name : NULL;
        step->label = step->host ? xasprintf("%s/%s", subcloud, name) : xstrdup(subcloud);
        index_add(&lane->steps, step);
        rollout->counts[STEP_PENDING]++;
    }
    decode_step(step, record);
    return step;
}

static void free_lane(struct lane *lane)
{
    INDEX_FOREACH(struct step, step, &lane->steps) {
        list_remove(&step->proposal_link);
        json_decref(step->proposed);
        json_decref(step->stored.json);
        free(step->polled.progress);
        free(step->output);
        free(step->label);
        free(step->name);
        free(step);
    }
    list_remove(&lane->dirty_link);
    list_remove(&lane->active_link);
    index_fini(&lane->steps);
    free(lane->name);
    free(lane);
}

void rollout_free(struct rollout *rollout)
{
    INDEX_FOREACH(struct lane, lane, &rollout->lanes)
        free_lane(lane);
    index_fini(&rollout->lanes);
    json_decref(rollout->stored.json);
    free(rollout->pause_proposed);
    free(rollout->tasks);
    free(rollout->name);
    free(rollout);
}
