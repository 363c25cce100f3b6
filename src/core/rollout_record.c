#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/expand.h"
#include "core/rollout_engine.h"

const char *const rollout_state_names[] = {"running", "paused",  "complete",
                                           "failed",  "aborted", NULL};
const char *const step_state_names[] = {"pending", "deferred", "running", "complete",
                                        "failed",  "skipped",  NULL};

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

static void decode_rollout(struct rollout *rollout, json_t *json)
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
        .prestage = json_get_flag(json, "prestage"),
        .finalize = json_get_flag(json, "finalize"),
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
    decode_rollout(rollout, record);
    return rollout;
}

const struct task *step_task(const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    return step->position < rollout->task_count ? &rollout->tasks[step->position] : NULL;
}

bool step_is_over(const struct step *step)
{
    return step->stored.state > STEP_RUNNING;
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

struct step *rollout_put_step(struct rollout *rollout, const char *subcloud, const char *host,
                              json_t *record)
{
    struct lane *lane = index_find(&rollout->lanes, subcloud);
    if (!lane) {
        lane = NEW(struct lane);
        *lane = (struct lane){.name = xstrdup(subcloud), .rollout = rollout};
        index_add(&rollout->lanes, lane);
    }
    struct step *step = index_find(&lane->steps, host);
    if (!step) {
        step = NEW(struct step);
        *step = (struct step){.name = xstrdup(host), .lane = lane, .hindrance = HINDRANCE_NONE};
        step->target =
            text_equal(host, WHOLE_NAME) ? xstrdup(subcloud) : xasprintf("%s/%s", subcloud, host);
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
        free(step->news);
        free(step->output);
        free(step->target);
        free(step->name);
        free(step);
    }
    list_remove(&lane->stirred_link);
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

static void forget(struct core *core, struct rollout *rollout)
{
    INDEX_FOREACH(struct lane, lane, &rollout->lanes)
        timers_cancel(&core->timers, &lane->timer);
    timers_cancel(&core->timers, &rollout->timer);
    if (index_find(&core->rollouts.live, rollout->name))
        index_remove(&core->rollouts.live, rollout);
    index_remove(&core->rollouts.all, rollout);
    rollout_free(rollout);
}

void rollouts_fini(struct core *core)
{
    for (struct rollout *rollout; (rollout = index_last(&core->rollouts.all));)
        forget(core, rollout);
    index_fini(&core->rollouts.all);
    index_fini(&core->rollouts.live);
}

/* A restart must not cut a delay short, nor a stepped clock stretch it. */
static void load_step(struct core *core, struct step *step)
{
    struct lane *lane = step->lane;
    int64_t delay_ms = lane->rollout->stored.delay_ms;
    int64_t rested_wall_ms = step->stored.finished_wall_ms + delay_ms;
    if (step->stored.touched && rested_wall_ms > lane->rest.wall_ms)
        lane->rest = deadline_load(core, rested_wall_ms, delay_ms);
    if (step->stored.state == STEP_RUNNING)
        step_resume(core, step);
}

static void put_rollout(struct core *core, struct rollout *rollout, const char *name, json_t *body)
{
    if (rollout) {
        decode_rollout(rollout, body);
    } else {
        rollout = rollout_new(name, body);
        index_add(&core->rollouts.all, rollout);
    }
    if (!index_find(&core->rollouts.live, name))
        index_add(&core->rollouts.live, rollout); /* Until a review finds that it has ended. */
    rollouts_stir(core, rollout);
}

void rollouts_apply(struct core *core, const char *name, const char *subcloud, const char *host,
                    json_t *body)
{
    struct rollout *rollout = index_find(&core->rollouts.all, name);
    if (!subcloud && body) {
        put_rollout(core, rollout, name, body);
    } else if (!subcloud) {
        forget(core, rollout);
    } else {
        struct step *step = rollout_put_step(rollout, subcloud, host, body);
        if (core->phase == CORE_LOADING)
            load_step(core, step);
        lane_stir(core, step->lane);
    }
}

struct phrase rollout_pin_text(uint64_t pin)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof(phrase.text), "%016" PRIx64, pin);
    return phrase;
}

static int pin_checks(json_t *pins, const struct fleet *fleet, json_t *names, struct error *err)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct check *check =
            fleet_check(fleet, json_string_value(json_array_get(names, i)), err);
        if (!check)
            return -1;
        json_put(pins, check->name,
                 json_pack("{ss sI}", "hash", rollout_pin_text(check->spec.pin).text, "phases",
                           (json_int_t)json_array_size(check->spec.phases)));
    }
    return 0;
}

json_t *rollout_pins(const struct fleet *fleet, json_t *record, struct error *err)
{
    json_t *pins = json_object();
    if (pin_checks(pins, fleet, json_object_get(record, "checks"), err) < 0 ||
        pin_checks(pins, fleet, json_object_get(record, "gates"), err) < 0) {
        json_decref(pins);
        return NULL;
    }
    return pins;
}

/* A label can change what a check means on one host while the check itself stays as it was. */
static uint64_t audit_pin(const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    json_t *commands = spec->fix ? spec->fix : spec->phases;
    if (!expand_is_needed(commands))
        return audit->binding->spec_hash;
    struct error ignored;
    struct target target = fleet_target(audit->subcloud, audit->host);
    json_t *expanded = expand(commands, &target, &ignored);
    uint64_t pin = audit->binding->spec_hash ^ (expanded ? json_hash(expanded) : 0);
    json_decref(expanded);
    return pin;
}

struct phrase step_pin(const struct rollout *rollout, const struct host *host)
{
    uint64_t pin = 0;
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct audit *audit = step_audit(host, &rollout->tasks[i]);
        pin = pin * 31 + (audit ? audit_pin(audit) : 0);
    }
    return rollout_pin_text(pin);
}

struct phrase task_phase_words(const struct task *task)
{
    struct phrase words = {""};
    if (task->phases)
        snprintf(words.text, sizeof(words.text), "phase %zu of %zu of ", task->phase + 1,
                 task->phases);
    return words;
}
