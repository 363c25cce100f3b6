#include "core/draft/enforce.h"

#include <stdlib.h>
#include <string.h>

#include "core/draft/draft.h"
#include "core/draft/enforce_steps.h"
#include "core/draft/enforced_sets.h"
#include "core/draft/succession.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/model/write_queue.h"
#include "core/rollout/pin.h"
#include "core/rollout/rival.h"
#include "core/rollout/target.h"

#define TARGETS_PER_PLAN 500 /* Of a rollout with one task. Most may get a record. */
#define FINDS_PER_TARGET 8   /* Finding so many costs as much as planning one step. */
#define RETRY_MS SECOND_MS   /* After a search could not be queued or stored. */

/* Whether the standing rollout has just these checks, as they now are. */
static bool stands_for(const struct core *core, const struct rollout *standing, const json_t *set)
{
    const json_t *checks = json_object_get(set, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        if (!rollout_fixes(standing, json_string_value(json_array_get(checks, i))))
            return false;
    }
    return json_array_size(checks) == json_array_size(standing->stored.checks) &&
           !rollout_changed_check(core, standing);
}

/* Takes over `record`. */
static void put_if_changed(const struct rollout *standing, json_t *record, struct change *change)
{
    if (json_equal(record, standing->stored.json))
        json_decref(record);
    else
        batch_put(&change->batch, record, ROLLOUT_KEY, standing->name);
}

/* A policy is not part of the spec, so a change of it neither proves nor retries anything. */
static void follow_policy(const struct core *core, const struct rollout *standing,
                          const json_t *set, struct change *change)
{
    const char *name = json_get_text(set, "policy");
    const struct entry *policy = index_find(&core->fleet.policies, name);
    if (!policy)
        return;
    json_t *record = json_copy(standing->stored.json);
    for (const struct field *field = policy_fields; field->name; field++)
        json_object_del(record, field->name);
    json_object_update(record, policy->body);
    json_put_text(record, "policy", name);
    put_if_changed(standing, record, change);
}

/* Bring the standing rollouts in line with the sets, and leave in `sets` those that have none. */
static void match_sets(const struct core *core, json_t *sets, struct change *change)
{
    INDEX_FOREACH(const struct rollout, standing, &core->rollouts.standing) {
        size_t i = 0;
        while (i < json_array_size(sets) && !stands_for(core, standing, json_array_get(sets, i)))
            i++;
        if (i == json_array_size(sets)) {
            succession_supersede(core, standing, change);
            continue;
        }
        follow_policy(core, standing, json_array_get(sets, i), change);
        json_array_remove(sets, i);
    }
}

/* Plan what a change of the checks or policies calls for. One change starts at most one rollout, so
 * the other sets are kept for the next. */
static void plan_sets(const struct core *core, struct enforcement *enforcement,
                      struct change *change)
{
    if (enforcement->checks_due) {
        json_decref(enforcement->sets);
        enforcement->sets = enforced_sets(&core->fleet);
        enforcement->checks_due = false;
        match_sets(core, enforcement->sets, change);
    }
    struct error ignored; /* `muster apply` refuses what could not be drafted. */
    while (!enforcement->draft && json_array_size(enforcement->sets) > 0) {
        enforcement->draft =
            rollout_draft_standing(core, json_array_get(enforcement->sets, 0), &ignored);
        json_array_remove(enforcement->sets, 0);
    }
    if (enforcement->draft) {
        succession_inherit_stop(core, enforcement->draft->rollout);
        enforcement->draft->filter = enforce_starts_with;
        enforcement->draft->context = enforcement->draft->rollout;
    }
}

static bool has_touched_any(const struct rollout *standing)
{
    INDEX_FOREACH(const struct lane, lane, &standing->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step->trial.id && step->trial.generation == standing->stored.generation)
                return true;
        }
    }
    return false;
}

/* Most hosts have the spec without our doing, and none is known to lack it. */
static bool is_matched_already(const struct core *core, const struct rollout *standing)
{
    for (size_t i = 0; i < standing->task_count; i++) {
        const struct check *check = index_find(&core->fleet.checks, standing->tasks[i].check);
        const size_t *subclouds = check->subclouds;
        if (subclouds[STATUS_OUT_OF_SYNC] > 0 ||
            subclouds[STATUS_IN_SYNC] <= subclouds[STATUS_UNKNOWN])
            return false;
    }
    return !standing->stored.paused && !has_touched_any(standing) && !rollout_rival(core, standing);
}

/* Whether failures have paused the rollout, and since then every target that failed or waits has
 * got a new spec. If only some have, the others may still get what failed. */
static bool is_mended(const struct rollout *standing)
{
    size_t paused_in = (size_t)json_get_int(standing->stored.json, "paused_in", 0);
    if (!standing->stored.still_heals || standing->stored.generation <= paused_in ||
        standing->failures > standing->stored.forgiven)
        return false;
    INDEX_FOREACH(const struct lane, lane, &standing->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (!step_is_over(step) && step->stored.respecified <= paused_in)
                return false;
        }
    }
    return true;
}

static void update_record(const struct core *core, const struct rollout *standing,
                          const struct step_changes *changes, struct change *change)
{
    bool matches = !standing->stored.proven && is_matched_already(core, standing);
    bool resumes = !changes->opened && is_mended(standing);
    if (!changes->opened && !changes->new_spec && !matches && !resumes)
        return;
    json_t *record = json_copy(standing->stored.json);
    if (changes->opened)
        json_object_del(record, "ended_at");
    if (changes->new_spec) {
        json_object_del(record, "proven");
        json_put_int(record, "generation", (int64_t)standing->stored.generation + 1);
    } else if (matches) {
        json_put_flag(record, "proven", true);
    }
    if (resumes) {
        json_object_del(record, "paused");
        json_object_del(record, "still_heals");
    }
    put_if_changed(standing, record, change);
}

static size_t mark_orphans(const struct core *core, struct rollout *standing)
{
    size_t steps = 0;
    INDEX_FOREACH(const struct lane, lane, &standing->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step_is_over(step) && !step_target(core, step))
                enforce_marks_add(&standing->enforce, lane->name, step->name);
        }
        steps += lane->steps.count;
    }
    return steps;
}

/* Turn some of "all the rest of the fleet" into marks of single targets. Returns how many steps and
 * subclouds it has looked at. */
static size_t mark_next_subclouds(const struct core *core, struct rollout *standing, size_t wanted)
{
    const struct index *subclouds = &core->fleet.subclouds;
    struct enforce_marks *marks = &standing->enforce;
    size_t seen = *marks->rest_after ? 0 : mark_orphans(core, standing);
    size_t at = index_after(subclouds, marks->rest_after);
    for (size_t end = at + wanted; at < subclouds->count; seen++) {
        if (at == end || json_object_size(marks->targets) >= wanted)
            return seen;
        const struct subcloud *subcloud = index_at(subclouds, at++);
        if (subcloud_is_polled(subcloud))
            enforce_marks_add(marks, subcloud->name, target_key(&subcloud->target));
        INDEX_FOREACH(const struct host, host, &subcloud->hosts)
            enforce_marks_add(marks, subcloud->name, target_key(&host->target));
        xstrset(&marks->rest_after, subcloud->name);
    }
    xstrset(&marks->rest_after, NULL);
    return seen;
}

/* Plan the steps of the rollout's marked targets, for about `work_max`. Returns the work. */
static size_t plan_marked(const struct core *core, struct enforcement *enforcement,
                          struct rollout *standing, size_t work_max, struct change *change)
{
    struct enforce_marks *marks = &standing->enforce;
    size_t cost = rollout_step_cost(standing), work = 1;
    if (marks->rest_after)
        work += mark_next_subclouds(core, standing, work_max / cost + 1) / FINDS_PER_TARGET;
    struct step_changes changes = {0};
    for (size_t left = work_max / cost + 1; left > 0 && json_object_size(marks->targets) > 0;
         left--) {
        char *subcloud = xstrdup(json_object_iter_key(json_object_iter(marks->targets)));
        json_object_del(marks->targets, subcloud);
        char *key = strchr(subcloud, '/');
        *key++ = '\0';
        enforce_plan_step(core, standing, subcloud, key, change, &changes);
        free(subcloud);
        enforcement->looks++;
        work += cost;
    }
    update_record(core, standing, &changes, change);
    return work;
}

/* Plan the steps for a slice of the targets that are marked, taking the rollouts in turn. */
static void plan_steps(const struct core *core, struct enforcement *enforcement,
                       struct change *change)
{
    /* Those with no marks go by the state of the whole fleet, and of other rollouts. */
    INDEX_FOREACH(const struct rollout, standing, &core->rollouts.standing) {
        if (!standing->stored.aborted && !list_is_linked(&standing->enforce.link))
            update_record(core, standing, &(struct step_changes){0}, change);
    }
    struct list *link;
    for (size_t work = 0; work < TARGETS_PER_PLAN && (link = list_pop(&enforcement->dirty));) {
        struct rollout *standing = CONTAINER_OF(link, struct rollout, enforce.link);
        struct enforce_marks *marks = &standing->enforce;
        if (!standing->stored.aborted)
            work += plan_marked(core, enforcement, standing, TARGETS_PER_PLAN - work, change);
        if (standing->stored.aborted || (!marks->rest_after && !json_object_size(marks->targets))) {
            enforce_marks_clear(marks);
        } else {
            list_append(&enforcement->dirty, link);
            break; /* One change has one record of it. */
        }
    }
    succession_dismiss_mended(core, change);
}

static int plan_search(struct write *write, const struct core *core, struct change *change,
                       struct error *err)
{
    struct enforcement *enforcement = CONTAINER_OF(write, struct enforcement, write);
    if (!enforcement->draft)
        plan_sets(core, enforcement, change);
    if (!enforcement->draft) {
        if (change->batch.count == 0)
            plan_steps(core, enforcement, change);
        return 0;
    }
    int rc = rollout_draft_advance(core, enforcement->draft, err);
    return rc != 0 ? rc
                   : plan_rollout_from_draft(core, enforcement->draft->rollout, AUTO_FIX_USER,
                                             change, err);
}

static void search_done(struct write *write, const struct error *err)
{
    struct core *core = CONTAINER_OF(write, struct core, enforcement.write);
    struct enforcement *enforcement = &core->enforcement;
    enforcement->writing = false;
    rollout_draft_free(enforcement->draft);
    enforcement->draft = NULL;
    if (err) {
        mark_enforced_checks_dirty(core);
        INDEX_FOREACH(struct rollout, standing, &core->rollouts.standing)
            mark_standing_dirty(core, standing);
    }
    if (enforcement->search_due || enforcement->checks_due ||
        json_array_size(enforcement->sets) > 0 || !list_is_empty(&enforcement->dirty))
        timers_set(&core->timers, &enforcement->timer, core->now.mono_ms + (err ? RETRY_MS : 0));
}

static void on_timer(void *context, struct timer *timer)
{
    struct error ignored;
    struct core *core = context;
    struct enforcement *enforcement = &core->enforcement;
    enforcement->search_due = enforcement->writing;
    if (enforcement->writing)
        return; /* search_done() looks again. */
    enforcement->write =
        (struct write){.user = AUTO_FIX_USER, .plan = plan_search, .done = search_done};
    enforcement->writing =
        core->phase == CORE_RUNNING && writer_submit(core, &enforcement->write, &ignored) == 0;
    if (!enforcement->writing)
        timers_set(&core->timers, timer, core->now.mono_ms + RETRY_MS);
}

void enforcement_init(struct core *core)
{
    list_init(&core->enforcement.dirty);
    core->enforcement.timer.fire = on_timer;
}
