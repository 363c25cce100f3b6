#include "core/rollout/rollout_record.h"

#include <stdlib.h>
#include <string.h>

#include "core/record/change.h"

static size_t count_in(json_t *json, const char *key, int64_t fallback)
{
    return (size_t)json_get_int(json, key, fallback);
}

static void decode_tasks(struct rollout *rollout)
{
    json_t *pins = json_object_get(rollout->stored.json, "pins");
    rollout->task_count = 0;
    json_decref(rollout->check_set);
    rollout->check_set = json_object();
    for (size_t i = 0; i < json_array_size(rollout->stored.checks); i++) {
        const char *check = json_string_value(json_array_get(rollout->stored.checks, i));
        json_put_flag(rollout->check_set, check, true);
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
    size_t generation = count_in(json, "generation", 0);
    const json_t *waves = json_object_get(json, "waves"), *old_waves = rollout->stored.policy.waves;
    if (generation != rollout->stored.generation) {
        rollout->wave = 0;
        INDEX_FOREACH(struct lane, lane, &rollout->lanes)
            lane->has_place = false;
    }
    if (generation != rollout->stored.generation || (waves && !json_equal(waves, old_waves)))
        rollout->in_last_wave = false;
    json_incref(json);
    json_decref(rollout->stored.json);
    rollout->stored = (struct rollout_record){
        .json = json,
        .checks = json_object_get(json, "checks"),
        .policy = policy_spec_decode(json),
        .canary = count_in(json, "canary", 0),
        .hook_timeout_ms = json_get_int(json, "hook_timeout_ms", 0),
        .force = json_get_flag(json, "force"),
        .mode = mode_in(json),
        .by_policy = json_get_flag(json, "by_policy"),
        .automatic = text_equal(json_get_text(json, "user"), AUTO_FIX_USER),
        .aborted = json_get_flag(json, "aborted"),
        .retried = json_get_flag(json, "retried"),
        .ended = json_object_get(json, "ended_at") != NULL,
        .paused = json_get_text(json, "paused"),
        .forgiven = count_in(json, "forgiven", 0),
        .dismissed = count_in(json, "dismissed", 0),
        .drained = count_in(json, "drained", 0),
        .generation = generation,
        .undoes = json_get_text(json, "undoes"),
        .undone_by = json_get_text(json, "undone_by"),
        .ignores_windows = json_get_flag(json, "now"),
        .enforces = json_get_flag(json, "enforces"),
        .superseded = json_get_flag(json, "superseded"),
        .proven = json_get_flag(json, "proven"),
        .still_heals = json_get_flag(json, "still_heals"),
        .overrules = json_get_flag(json, "overrules"),
        .heeds = json_get_text(json, "heeds"),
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

void step_recount(struct step *step)
{
    struct rollout *rollout = step->lane->rollout;
    enum step_state state = step->stored.state;
    rollout->failures -= step->is_failure;
    rollout->lapses -= step->has_lapsed;
    step->is_failure =
        state == STEP_FAILED || (state != STEP_SKIPPED && step->trial.end == TRIAL_FAILED);
    step->has_lapsed =
        !step->is_failure && state != STEP_SKIPPED && step->trial.end == TRIAL_LAPSED;
    rollout->failures += step->is_failure;
    rollout->lapses += step->has_lapsed;
}

void step_follow_record(struct step *step)
{
    struct rollout *rollout = step->lane->rollout;
    step->position = step->stored.position;
    trial_decode(&step->trial, step->stored.json);
    step_recount(step);
    if (step->trial.generation == rollout->stored.generation && step->trial.wave > rollout->wave)
        rollout->wave = step->trial.wave;
}

json_t *step_record_new(const struct step_record *old, enum step_state state,
                        const struct trial *trial)
{
    json_t *record = json_pack("{ss so* sO*}", "state", step_state_names[state], "trial",
                               trial ? trial_encode(trial) : NULL, "fixed_at", old->fixed_at);
    if (old->rank)
        json_put_int(record, "rank", old->rank);
    if (old->kept_trial)
        json_object_set(record, "kept_trial", old->kept_trial);
    if (old->respecified)
        json_put_int(record, "respecified", (int64_t)old->respecified);
    if (old->heals)
        json_put_flag(record, "heals", true);
    if (old->drifted)
        json_put_flag(record, "drifted", true);
    return record;
}

void step_record_put_owed_hook(json_t *record, const struct step *step)
{
    const struct trial owed = {.after_due = true, .after_failed = true};
    if (step->state == STEP_FAILED && step_left_drained(step) &&
        step->lane->rollout->stored.policy.after)
        json_put(record, "trial", trial_encode(&owed));
}

static void decode_step(struct step *step, json_t *json)
{
    int state = text_find(step_state_names, json_get_text(json, "state"));
    int stage = text_find(stage_names, json_get_text_or(json, "stage", ""));
    if (step->stored.state == STEP_COMPLETE)
        step->lane->rollout->untried_is_known = false;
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
        .stage = stage < 0 ? STAGE_CHECK : (enum stage)stage,
        .fix_reboot = reboot_decode(json_object_get(json, "fix_reboot")),
        .soak_ends_wall_ms = json_get_int(json, "soak_ends_wall_ms", 0),
        .rank = json_get_int(json, "rank", 0),
        .heals = json_get_flag(json, "heals"),
        .drifted = json_get_flag(json, "drifted"),
        .respecified = count_in(json, "respecified", 0),
        .recurring = json_get_flag(json, "recurring"),
        .kept_trial = json_object_get(json, "kept_trial"),
        .fixed_at = json_object_get(json, "fixed_at"),
        .started_wall_ms = json_get_int(json, "started_wall_ms", 0),
        .finished_wall_ms = json_get_int(json, "finished_wall_ms", 0),
        .detail = json_get_text(json, "detail"),
        .output = json_get_text(json, "output"),
    };
    step_set_state(step, step->stored.state);
    if (step->activity == ACTIVITY_IDLE)
        step_follow_record(step);
    step->trial.forgiven |= json_get_flag(json_object_get(json, "trial"), "forgiven");
    step_recount(step);
    if (step_is_over(step))
        step->opened = false; /* A retry audits it afresh. */
}

int64_t lane_rank(struct lane *lane)
{
    if (lane->rank >= 0)
        return lane->rank;
    lane->rank = INT64_MAX;
    for (size_t i = 0; lane->rank > 0 && i < lane->steps.count; i++) {
        const struct step *step = index_at(&lane->steps, i);
        lane->rank = step->stored.rank < lane->rank ? step->stored.rank : lane->rank;
    }
    return lane->rank;
}

static int by_turn(const void *a, const void *b)
{
    const struct lane *first = *(struct lane *const *)a, *second = *(struct lane *const *)b;
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return strcmp(first->name, second->name);
}

struct lane **rollout_lanes_in_turn(const struct rollout *rollout)
{
    struct lane **lanes = xcalloc(rollout->lanes.count, sizeof(struct lane *));
    for (size_t i = 0; i < rollout->lanes.count; i++) {
        lanes[i] = index_at(&rollout->lanes, i);
        lane_rank(lanes[i]);
    }
    qsort(lanes, rollout->lanes.count, sizeof(struct lane *), by_turn);
    return lanes;
}

static struct lane *add_lane(struct rollout *rollout, const char *subcloud)
{
    struct lane *lane = NEW(struct lane);
    *lane = (struct lane){.name = xstrdup(subcloud),
                          .rollout = rollout,
                          .rank = INT64_MAX,
                          .conditions = {.rearmost = SIZE_MAX, .rearmost_moving = SIZE_MAX}};
    list_init(&lane->dirty_steps);
    list_init(&lane->neighbourly);
    index_add(&rollout->lanes, lane);
    return lane;
}

struct step *rollout_put_step(struct rollout *rollout, const char *subcloud, const char *name,
                              json_t *record)
{
    struct lane *lane = index_find(&rollout->lanes, subcloud);
    if (!lane)
        lane = add_lane(rollout, subcloud);
    struct step *step = index_find(&lane->steps, name);
    int64_t rank = json_get_int(record, "rank", 0);
    if (step && step->stored.rank != rank)
        lane->rank = -1;
    else if (rank < lane->rank)
        lane->rank = rank;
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

static void free_step(struct step *step)
{
    list_remove(&step->proposal_link);
    list_remove(&step->dirty_link);
    list_remove(&step->neighbour_link);
    listing_clear(&step->wait);
    listing_clear(&step->turn);
    json_decref(step->proposed);
    json_decref(step->stored.json);
    trial_fini(&step->trial);
    free(step->lease.error);
    free(step->polled.progress);
    free(step->output);
    free(step->label);
    free(step->name);
    free(step);
}

struct lane *rollout_remove_step(struct step *step)
{
    struct lane *lane = step->lane;
    struct rollout *rollout = lane->rollout;
    rollout->counts[step->state]--;
    rollout->failures -= step->is_failure;
    rollout->lapses -= step->has_lapsed;
    rollout->auditing -= step->blocker == BLOCKER_AUDITING;
    if (step->stored.rank == lane->rank)
        lane->rank = -1;
    index_remove(&lane->steps, step);
    free_step(step);
    if (lane->steps.count > 0)
        return NULL;
    rollout->active_lanes -= lane_is_active(lane);
    index_remove(&rollout->lanes, lane);
    return lane;
}

void lane_free(struct lane *lane)
{
    INDEX_FOREACH(struct step, step, &lane->steps)
        free_step(step);
    list_remove(&lane->dirty_link);
    list_remove(&lane->active_link);
    listing_clear(&lane->watch);
    listing_clear(&lane->claim);
    free(lane->counts.at_task);
    index_fini(&lane->steps);
    free(lane->name);
    free(lane);
}

void rollout_free(struct rollout *rollout)
{
    INDEX_FOREACH(struct lane, lane, &rollout->lanes)
        lane_free(lane);
    enforce_marks_clear(&rollout->enforce);
    json_decref(rollout->check_set);
    index_fini(&rollout->lanes);
    json_decref(rollout->stored.json);
    json_decref(rollout->untried);
    free(rollout->pause_proposed);
    free(rollout->tasks);
    free(rollout->name);
    free(rollout);
}
