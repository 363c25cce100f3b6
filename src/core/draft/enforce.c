#include "core/draft/enforce.h"

#include "core/draft/draft.h"
#include "core/draft/enforce_steps.h"
#include "core/draft/enforced_sets.h"
#include "core/draft/succession.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/model/write_queue.h"
#include "core/rollout/pin.h"
#include "core/rollout/rival.h"

#define RETRY_MS SECOND_MS /* After a search could not be queued or stored. */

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

/* Plan what a change of the checks or policies calls for. One change starts at most one rollout. */
static void plan_sets(const struct core *core, struct enforcement *enforcement,
                      struct change *change)
{
    struct error ignored; /* `muster apply` refuses what could not be drafted. */
    json_t *sets = enforced_sets(&core->fleet);
    match_sets(core, sets, change);
    for (size_t i = 0; !enforcement->draft && i < json_array_size(sets); i++)
        enforcement->draft = rollout_draft_standing(core, json_array_get(sets, i), &ignored);
    if (enforcement->draft) {
        succession_inherit_stop(core, enforcement->draft->rollout);
        enforcement->draft->filter = enforce_starts_with;
        enforcement->draft->context = enforcement->draft->rollout;
    }
    enforcement->checks_due = enforcement->draft != NULL;
    json_decref(sets);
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
    json_t *record = json_copy(standing->stored.json);
    if (changes->opened)
        json_object_del(record, "ended_at");
    if (changes->new_spec) {
        json_object_del(record, "proven");
        json_put_int(record, "generation", (int64_t)standing->stored.generation + 1);
    } else if (!standing->stored.proven && is_matched_already(core, standing)) {
        json_put_flag(record, "proven", true);
    }
    if (!changes->opened && is_mended(standing)) {
        json_object_del(record, "paused");
        json_object_del(record, "still_heals");
    }
    put_if_changed(standing, record, change);
}

/* Plan the steps for a slice of the subclouds that are dirty. */
static void plan_steps(const struct core *core, struct enforcement *enforcement,
                       struct change *change)
{
    const struct index *all = &core->rollouts.standing;
    struct list slice, *link;
    list_init(&slice);
    for (size_t visits = 0;
         visits < FLEET_VISITS_PER_RUN && (link = list_pop(&enforcement->dirty));) {
        list_append(&slice, link);
        visits += (1 + CONTAINER_OF(link, struct subcloud, enforce_link)->hosts.count) * all->count;
    }
    INDEX_FOREACH(const struct rollout, standing, all) {
        struct step_changes changes = {0};
        if (standing->stored.aborted)
            continue;
        if (enforcement->any_deleted)
            enforce_forget_deleted(core, standing, change);
        LIST_EACH(dirty, &slice)
            enforce_plan_steps(core, standing, CONTAINER_OF(dirty, struct subcloud, enforce_link),
                               change, &changes);
        update_record(core, standing, &changes, change);
    }
    succession_dismiss_mended(core, change);
    enforcement->any_deleted = false;
    while (list_pop(&slice))
        continue;
}

static int plan_search(struct write *write, const struct core *core, struct change *change,
                       struct error *err)
{
    struct enforcement *enforcement = CONTAINER_OF(write, struct enforcement, write);
    if (enforcement->checks_due && !enforcement->draft)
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
        mark_all_enforcement_dirty(core);
        enforcement->any_deleted = true;
    }
    if (enforcement->checks_due || enforcement->any_deleted || !list_is_empty(&enforcement->dirty))
        timers_set(&core->timers, &enforcement->timer, core->now.mono_ms + (err ? RETRY_MS : 0));
}

static void on_timer(void *context, struct timer *timer)
{
    struct error ignored;
    struct core *core = context;
    struct enforcement *enforcement = &core->enforcement;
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
