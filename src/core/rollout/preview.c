#include "core/rollout/preview.h"

#include <stdlib.h>

#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/step_detail.h"
#include "core/rollout/target.h"

struct preview {
    const struct core *core;
    const struct rollout *rollout;
    json_t *steps;
    json_t *group_totals; /* The delays of each limited group's subclouds, added up. */
    size_t subclouds;
    int64_t longest_ms, total_ms;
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

static bool list_is_full(const struct preview *p)
{
    return json_array_size(p->steps) >= ROLLOUT_PREVIEW_STEPS_MAX;
}

static void list_step(struct preview *p, const struct step *step)
{
    if (list_is_full(p))
        return;
    char *detail =
        step->blocker == BLOCKER_NONE ? describe_fixes(p, step) : step_detail(p->core, step);
    json_array_append_new(p->steps,
                          json_pack("{so ss so}", "target", json_string(step->label), "state",
                                    step_state_names[step->state], "detail", json_text(detail)));
    free(detail);
}

static int64_t divide_up(int64_t total, int64_t parts)
{
    return (total + parts - 1) / parts;
}

/* Each turn of hosts but the first waits one delay, and each barrier adds a round of turns. */
static int64_t delays_ms(const struct rollout *rollout, size_t hosts)
{
    int64_t rounds = 1;
    for (size_t i = 0; i < rollout->task_count; i++)
        rounds += rollout->tasks[i].phase > 0;
    int64_t turns = rounds * divide_up((int64_t)hosts, (int64_t)rollout->stored.hosts_at_once);
    return min_ms((turns - 1) * rollout->stored.delay_ms, DURATION_MAX_MS);
}

static void add_lane(struct preview *p, const struct lane *lane)
{
    for (int urgent = 1; urgent >= 0 && !list_is_full(p); urgent--) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step->state == STEP_PENDING && step_is_urgent(p->core, step) == urgent)
                list_step(p, step);
        }
    }
    size_t hosts = 0;
    INDEX_FOREACH(const struct step, step, &lane->steps)
        hosts += step->state == STEP_PENDING;
    if (hosts == 0)
        return;
    int64_t lane_ms = delays_ms(p->rollout, hosts);
    p->subclouds++;
    p->longest_ms = max_ms(p->longest_ms, lane_ms);
    p->total_ms += lane_ms;

    const struct subcloud *subcloud = index_find(&p->core->fleet.subclouds, lane->name);
    const struct group *group = subcloud->group;
    if (group->spec.max_parallel)
        json_put_int(p->group_totals, group->name,
                     json_get_int(p->group_totals, group->name, 0) + lane_ms);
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

static json_t *summarise(struct preview *p)
{
    const struct rollout *rollout = p->rollout;
    int64_t parallel = (int64_t)rollout->stored.max_parallel;
    int64_t least_ms = max_ms(p->longest_ms, divide_up(p->total_ms, parallel));
    json_t *notes = json_array(), *total;
    const char *name;
    json_object_foreach(p->group_totals, name, total) {
        const struct group *group = index_find(&p->core->fleet.groups, name);
        int64_t limit = group->spec.max_parallel;
        least_ms = max_ms(least_ms, divide_up(json_integer_value(total), limit));
        if (limit < parallel)
            json_array_append_new(notes, json_sprintf("group %s allows only %s at once", name,
                                                      count_of((uint64_t)limit, "subcloud").text));
    }
    const size_t *counts = rollout->counts;
    size_t steps = counts[STEP_PENDING] + counts[STEP_DEFERRED] + counts[STEP_SKIPPED];
    return json_pack("{sI s{sI sI sI} sI ss so so}", "total", (json_int_t)steps, "counts",
                     "pending", (json_int_t)counts[STEP_PENDING], "deferred",
                     (json_int_t)counts[STEP_DEFERRED], "skipped", (json_int_t)counts[STEP_SKIPPED],
                     "subclouds", (json_int_t)p->subclouds, "least_time",
                     duration_text(least_ms).text, "notes", notes, "steps", p->steps);
}

json_t *rollout_preview(const struct core *core, const struct rollout *rollout)
{
    struct preview p = {
        .core = core, .rollout = rollout, .steps = json_array(), .group_totals = json_object()};
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes)
        add_lane(&p, lane);
    list_state(&p, STEP_DEFERRED);
    list_state(&p, STEP_SKIPPED);
    json_t *preview = summarise(&p);
    json_decref(p.group_totals);
    return preview;
}
