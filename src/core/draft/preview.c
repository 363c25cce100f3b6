#include "core/draft/preview.h"

#include <stdlib.h>
#include <string.h>

#include "core/draft/effects.h"
#include "core/draft/least_time.h"
#include "core/draft/plan_id.h"
#include "core/draft/warnings.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/step_detail.h"
#include "core/rollout/target.h"
#include "core/rollout/wave.h"

/* The subclouds of one wave in a group that has a limit of its own. */
struct group_load {
    const char *name;
    struct workload load;
};

/* The wave that is being filled. */
struct wave {
    size_t limit; /* See wave_limit(). */
    size_t count;
    json_t *names;
    struct workload load;
    struct index groups; /* Of struct group_load. */
};

struct preview {
    const struct core *core;
    struct rollout *rollout;
    json_t *steps, *waves, *notes;
    json_t *needed; /* The checks that the steps so far need, as keys. */
    size_t subclouds;
    struct wave_total total;
    size_t placed; /* Of what the waves count. */
    struct wave wave;
    int64_t least_ms;
};

static const char *intention(const struct rollout_record *rollout)
{
    return rollout->mode == FIX_MODE_PRESTAGE   ? "would prestage "
           : rollout->mode == FIX_MODE_FINALIZE ? "would finalize "
                                                : "would fix ";
}

static char *describe_fixes(const struct preview *p, const struct step *step)
{
    const struct target *target = step_target(p->core, step);
    if (p->rollout->stored.undoes)
        return xstrdup("would undo its step");
    struct buf text = {0};
    bool after_a_fix = false;
    for (size_t i = 0; i < p->rollout->task_count; i++) {
        const struct task *task = &p->rollout->tasks[i];
        const struct audit *audit = task->phase == 0 ? task_audit(target, task) : NULL;
        bool certain = audit && (p->rollout->stored.force || audit->status == STATUS_OUT_OF_SYNC);
        if (certain || (audit && after_a_fix))
            buf_printf(&text, "%s%s%s", text.length ? ", then " : intention(&p->rollout->stored),
                       task->check, certain ? "" : " if that puts it out of sync");
        after_a_fix |= certain;
    }
    if (step_is_urgent(p->core, step))
        buf_add_text(&text, " (first, as it is stopped)");
    return buf_take(&text);
}

/* Note each check that a later wave needs and the first does not (rollout/untried.h). */
static void note_untried(struct preview *p, const struct step *step)
{
    const struct target *target = step_target(p->core, step);
    bool follows_a_fix = false;
    for (size_t i = 0; p->rollout->stored.policy.waves && i < p->rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &p->rollout->tasks[i]);
        /* A service is restarted wherever a file that it watches is fixed. */
        bool may_follow = audit && binding_kind(audit->binding)->watch_key && follows_a_fix;
        if (!audit || (audit->status == STATUS_IN_SYNC && !may_follow))
            continue;
        follows_a_fix = true;
        if (json_object_get(p->needed, audit->name))
            continue;
        json_put_flag(p->needed, audit->name, true);
        if (json_array_size(p->waves) > 0)
            json_array_append_new(
                p->notes,
                json_sprintf(
                    "the first wave does not need %s, so %s tries that before others get it",
                    audit->name, step->label));
    }
}

static void list_step(struct preview *p, const struct step *step)
{
    if (step->state == STEP_PENDING)
        note_untried(p, step);
    if (json_array_size(p->steps) >= ROLLOUT_PREVIEW_STEPS_MAX)
        return;
    char *detail =
        step->blocker == BLOCKER_NONE ? describe_fixes(p, step) : step_detail(p->core, step);
    json_t *wave = step->state == STEP_PENDING
                       ? json_integer((json_int_t)json_array_size(p->waves) + 1)
                       : json_null();
    json_array_append_new(p->steps, json_pack("{so ss so so}", "target", json_string(step->label),
                                              "state", step_state_names[step->state], "detail",
                                              json_text(detail), "wave", wave));
    free(detail);
}

static void list_state(struct preview *p, enum step_state state)
{
    INDEX_FOREACH(const struct lane, lane, &p->rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step->state == state)
                list_step(p, step);
        }
    }
}

static void open_wave(struct preview *p)
{
    p->wave = (struct wave){
        .limit = wave_limit(p->rollout, json_array_size(p->waves), p->placed, p->total),
        .names = json_array()};
}

static int64_t group_least_ms(struct preview *p, const struct group_load *load)
{
    const struct group *group = index_find(&p->core->fleet.groups, load->name);
    size_t limit = (size_t)group->spec.max_parallel;
    json_t *note = json_sprintf("group %s allows only %s at once", group->name,
                                count_of(limit, "subcloud").text);
    if (limit < p->rollout->stored.policy.max_parallel &&
        !json_list_has(p->notes, json_string_value(note)))
        json_array_append(p->notes, note);
    json_decref(note);
    return workload_least_ms(&load->load, limit);
}

/* In one subcloud, the delay after a wave's last host runs during its soak. */
static void close_wave(struct preview *p)
{
    const struct policy *policy = &p->rollout->stored.policy;
    struct wave *wave = &p->wave;
    int64_t takes_ms = workload_least_ms(&wave->load, policy->max_parallel);
    INDEX_FOREACH(struct group_load, load, &wave->groups) {
        takes_ms = max_ms(takes_ms, group_least_ms(p, load));
        free(load);
    }
    index_fini(&wave->groups);
    if (waves_count_hosts(p->rollout) && json_array_size(p->waves) > 0)
        takes_ms += max_ms(policy->delay_ms - policy->soak_ms, 0);
    if (wave->count > 0) {
        p->least_ms = min_ms(p->least_ms + takes_ms + policy->soak_ms, DURATION_MAX_MS);
        json_array_append_new(
            p->waves, json_pack("{sI sI sO}", "number", (json_int_t)json_array_size(p->waves) + 1,
                                "count", (json_int_t)wave->count, "names", wave->names));
    }
    json_decref(wave->names);
}

static void add_load(struct preview *p, const struct lane *lane, size_t hosts)
{
    int64_t lane_ms = lane_delays_ms(p->core, lane, hosts);
    const struct subcloud *subcloud = index_find(&p->core->fleet.subclouds, lane->name);
    workload_add(&p->wave.load, lane_ms);
    if (!subcloud || !subcloud->group->spec.max_parallel)
        return;
    struct group_load *load = index_find(&p->wave.groups, subcloud->group->name);
    if (!load) {
        load = NEW(struct group_load);
        load->name = subcloud->group->name;
        index_add(&p->wave.groups, load);
    }
    workload_add(&load->load, lane_ms);
}

static void take_place(struct preview *p, const char *name)
{
    if (p->wave.count++ < ROLLOUT_PREVIEW_NAMES_MAX)
        json_array_append_new(p->wave.names, json_string(name));
    p->placed++;
}

static void next_wave_if_full(struct preview *p)
{
    if (p->placed < p->wave.limit)
        return;
    close_wave(p);
    open_wave(p);
}

struct queued {
    const struct step *step;
    bool urgent;
};

/* As lane.c takes them. */
static int by_turn(const void *left, const void *right)
{
    const struct queued *a = left, *b = right;
    if (a->urgent != b->urgent)
        return a->urgent ? -1 : 1;
    if (!a->urgent && a->step->stored.rank != b->step->stored.rank)
        return a->step->stored.rank < b->step->stored.rank ? -1 : 1;
    return strcmp(a->step->name, b->step->name);
}

static void add_hosts_as_waves(struct preview *p, const struct queued *queue, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        list_step(p, queue[i].step);
        take_place(p, queue[i].step->label);
        if (p->placed >= p->wave.limit || i + 1 == count)
            add_load(p, queue[i].step->lane, p->wave.count);
        next_wave_if_full(p);
    }
}

static void add_lane(struct preview *p, const struct lane *lane)
{
    struct queued *queue = xcalloc(lane->steps.count, sizeof(*queue));
    size_t count = 0;
    INDEX_FOREACH(const struct step, step, &lane->steps) {
        if (step->state == STEP_PENDING)
            queue[count++] = (struct queued){step, step_is_urgent(p->core, step)};
    }
    qsort(queue, count, sizeof(*queue), by_turn);
    p->subclouds += count > 0;
    if (waves_count_hosts(p->rollout)) {
        add_hosts_as_waves(p, queue, count);
    } else if (count > 0) {
        for (size_t i = 0; i < count; i++)
            list_step(p, queue[i].step);
        take_place(p, lane->name);
        add_load(p, lane, count);
        next_wave_if_full(p);
    }
    free(queue);
}

static json_t *summarise(const struct preview *p)
{
    const struct rollout *rollout = p->rollout;
    const size_t *counts = rollout->counts;
    size_t steps = counts[STEP_PENDING] + counts[STEP_DEFERRED] + counts[STEP_SKIPPED];
    json_t *preview = json_pack(
        "{sI s{sI sI sI} sI ss so so so}", "total", (json_int_t)steps, "counts", "pending",
        (json_int_t)counts[STEP_PENDING], "deferred", (json_int_t)counts[STEP_DEFERRED], "skipped",
        (json_int_t)counts[STEP_SKIPPED], "subclouds", (json_int_t)p->subclouds, "least_time",
        duration_text(p->least_ms).text, "notes", p->notes, "steps", p->steps, "waves", p->waves);
    json_put_text(preview, "plan", rollout->stored.undoes ? NULL : plan_id(p->core, rollout).text);
    json_put(preview, "checks", json_incref(rollout->stored.checks));
    json_put_text(preview, "policy", json_get_text(rollout->stored.json, "policy"));
    json_put_flag(preview, "undo", rollout->stored.policy.undo);
    json_put_text(preview, "soak", duration_text(rollout->stored.policy.soak_ms).text);
    effects_describe(p->core, rollout, preview, p->notes);
    return preview;
}

json_t *rollout_preview(const struct core *core, struct rollout *rollout)
{
    struct preview p = {.core = core,
                        .rollout = rollout,
                        .steps = json_array(),
                        .waves = json_array(),
                        .notes = draft_warnings(core, rollout),
                        .needed = json_object(),
                        .total = waves_total(core, rollout)};
    struct lane **lanes = rollout_lanes_in_turn(rollout);
    open_wave(&p);
    for (size_t i = 0; i < rollout->lanes.count; i++)
        add_lane(&p, lanes[i]);
    free(lanes);
    close_wave(&p);
    list_state(&p, STEP_DEFERRED);
    list_state(&p, STEP_SKIPPED);
    json_decref(p.needed);
    return summarise(&p);
}
