#include "core/draft/draft.h"

#include <stdlib.h>

#include "core/draft/plan_id.h"
#include "core/draft/request.h"
#include "core/draft/succession.h"
#include "core/draft/takeover.h"
#include "core/draft/turns.h"
#include "core/draft/undo_draft.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/min_available.h"
#include "core/rollout/pin.h"
#include "core/rollout/rival.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/starlingx_options.h"
#include "core/rollout/step_detail.h"
#include "core/rollout/target.h"
#include "core/spec/starlingx.h"

static int check_gates(const struct rollout *rollout, const struct target *target,
                       struct error *err)
{
    for (size_t i = 0; i < json_array_size(rollout->stored.policy.gates); i++) {
        const char *gate = json_string_value(json_array_get(rollout->stored.policy.gates, i));
        if (!index_find(&target->subcloud->rollups, gate))
            return error_invalid(err,
                                 "the gate %s applies to nothing in the subcloud %s, so it could "
                                 "never open there",
                                 gate, target->subcloud->name);
    }
    return 0;
}

static bool concerns(const struct core *core, const struct rollout *rollout,
                     const struct target *target)
{
    if (!rollout->stored.undoes)
        return rollout_concerns(rollout, target);
    const struct step *source =
        rollout_step(index_find(&core->rollouts.all, rollout->stored.undoes), target);
    return source && undo_draft_concerns(source);
}

/* A standing rollout defers such targets, as nobody is there to be refused. */
static int check_target(const struct step *step, const struct target *target, struct error *err)
{
    const struct rollout *rollout = step->lane->rollout;
    if (rollout->stored.enforces || rollout->stored.undoes ||
        target->subcloud->spec.management != MANAGEMENT_MANAGED)
        return 0;
    if (rollout->stored.policy.undo && !target->host && step->state != STEP_SKIPPED)
        return error_invalid(err,
                             "the subcloud %s is fixed through its own API, where nothing can be "
                             "undone; leave it out with --select, or give --no-undo",
                             target->subcloud->name);
    return check_gates(rollout, target, err);
}

static void foresee(struct step *step, enum blocker blocker)
{
    step->blocker = blocker;
    step_set_state(step, blocker_state(blocker));
}

static int add_step(const struct core *core, struct rollout_draft *draft,
                    const struct target *target, struct error *err)
{
    struct rollout *rollout = draft->rollout;
    if ((draft->filter && !draft->filter(core, target, draft->context)) ||
        !concerns(core, rollout, target))
        return 0;
    json_t *record = json_pack("{ss ss}", "state", step_state_names[STEP_PENDING], "pin",
                               step_pin(rollout, target).text);
    struct step *step =
        rollout_put_step(rollout, target->subcloud->name, target_key(target), record);
    json_decref(record);
    foresee(step, step_blocker(core, step));
    draft->any_fixable |= step->blocker >= BLOCKER_IN_SYNC;
    return check_target(step, target, err);
}

static void foresee_min_available(const struct core *core, struct lane *lane)
{
    struct headcount count = lane_shortage(core, lane, &(size_t){0});
    INDEX_FOREACH(struct step, step, &lane->steps) {
        if (step->state == STEP_PENDING &&
            headcount_blocker(core, &count, step) == BLOCKER_MIN_AVAILABLE)
            foresee(step, BLOCKER_MIN_AVAILABLE);
    }
}

/* Add the step of the next target, which is a subcloud itself and then each of its hosts. */
static int add_next_step(const struct core *core, struct rollout_draft *draft, struct error *err)
{
    const struct subcloud *subcloud = index_at(&core->fleet.subclouds, draft->next_subcloud);
    const struct host *host =
        draft->next_target ? index_at(&subcloud->hosts, draft->next_target - 1) : NULL;
    bool is_selected =
        host ? host_is_selected(host, draft->selector)
             : subcloud_is_polled(subcloud) && subcloud_is_selected(subcloud, draft->selector);
    if (is_selected && add_step(core, draft, host ? &host->target : &subcloud->target, err) < 0)
        return -1;
    if (draft->next_target++ < subcloud->hosts.count)
        return 0;

    struct lane *lane = index_find(&draft->rollout->lanes, subcloud->name);
    if (lane)
        foresee_min_available(core, lane);
    draft->next_subcloud++;
    draft->next_target = 0;
    return 0;
}

/* Refuse a rollout that could touch nothing at all, and say why. */
static int refuse_idle(const struct core *core, const struct rollout_draft *draft,
                       struct error *err)
{
    const struct check *first_check =
        index_find(&core->fleet.checks, draft->rollout->tasks[0].check);
    if (draft->rollout->lanes.count == 0 && starlingx_needs_issuer(first_check->spec.kind))
        return error_invalid(err,
                             "the check %s has no fix here: only a StarlingX subcloud with an "
                             "`issuer` has one, and agents renew by themselves",
                             first_check->name);
    if (draft->rollout->lanes.count == 0)
        return error_as(err, ERROR_NOT_FOUND,
                        "nothing matched: no %s%s has any of these checks with a fix for it",
                        draft->rollout->stored.mode == FIX_MODE_FINALIZE ? "StarlingX subcloud"
                                                                         : "host",
                        draft->selector ? " that the selector matches" : "");
    const struct lane *lane = index_at(&draft->rollout->lanes, 0);
    const struct step *first = index_at(&lane->steps, 0);
    char *detail = step_detail(core, first);
    error_as(err, ERROR_CONFLICT, "no selected host may be fixed; %s: %s", first->label, detail);
    free(detail);
    return -1;
}

/* Takes over `record`, which may be NULL. */
static struct rollout_draft *draft_of(const struct core *core, json_t *record, struct error *err)
{
    struct selector *selector;
    struct rollout_draft *draft = NULL;
    bool is_empty =
        json_get_flag(record, "all") && json_array_size(json_object_get(record, "checks")) == 0;
    bool needs_pins = !is_empty && !json_object_get(record, "undoes");
    if (record && (!needs_pins || rollout_pin(&core->fleet, record, err) == 0) &&
        selector_parse(json_get_text(record, "select"), &selector, err) == 0) {
        draft = NEW(struct rollout_draft);
        *draft =
            (struct rollout_draft){.rollout = rollout_new(rollouts_next_name(core).text, record),
                                   .selector = selector,
                                   .nothing_to_do = is_empty};
    }
    json_decref(record);
    return draft;
}

struct rollout_draft *rollout_draft_new(const struct core *core, json_t *written,
                                        target_filter *filter, void *context, struct error *err)
{
    struct rollout_draft *draft =
        draft_of(core, request_read(&core->fleet, written, false, err), err);
    if (draft) {
        draft->filter = filter;
        draft->context = context;
    }
    return draft;
}

struct rollout_draft *rollout_draft_for_operator(const struct core *core, json_t *written,
                                                 struct error *err)
{
    return draft_of(core, request_read(&core->fleet, written, true, err), err);
}

struct rollout_draft *rollout_draft_standing(const struct core *core, json_t *written,
                                             struct error *err)
{
    json_t *record = request_read(&core->fleet, written, false, err);
    if (record)
        json_put_flag(record, "enforces", true);
    return draft_of(core, record, err);
}

struct rollout_draft *rollout_draft_undo(const struct core *core, const char *id, json_t *written,
                                         struct error *err)
{
    const struct rollout *source = rollout_find(core, id, err);
    return source ? draft_of(core, undo_draft_record(source, written, err), err) : NULL;
}

static int finish_draft(const struct core *core, struct rollout_draft *draft, struct error *err)
{
    struct rollout *rollout = draft->rollout;
    const char *plan = json_get_text(rollout->stored.json, "plan");
    if (!draft->any_fixable && rollout->stored.undoes)
        return undo_draft_refuse(core, rollout, err);
    if (!draft->any_fixable && !rollout->stored.enforces)
        return refuse_idle(core, draft, err);
    if (plan && plan_id_verify(core, rollout, plan, err) < 0)
        return -1;
    turns_assign(core, rollout);
    return starlingx_options_validate(core, rollout, err);
}

int rollout_draft_advance(const struct core *core, struct rollout_draft *draft, struct error *err)
{
    const struct index *subclouds = &core->fleet.subclouds;
    if (draft->nothing_to_do)
        return 0;
    for (size_t visits = 0; draft->next_subcloud < subclouds->count;) {
        if (visits >= FLEET_VISITS_PER_RUN)
            return PLAN_UNFINISHED;
        if (add_next_step(core, draft, err) < 0)
            return -1;
        visits += draft->rollout->task_count;
    }
    return finish_draft(core, draft, err);
}

void rollout_draft_free(struct rollout_draft *draft)
{
    if (!draft)
        return;
    rollout_free(draft->rollout);
    selector_free(draft->selector);
    free(draft);
}

/* The rollouts on which another relies, by name: for the copies that an undo puts back, or for
 * having stopped a spec that is enforced. */
static json_t *list_relied_on(const struct core *core, const struct rollout *draft)
{
    json_t *names = json_object();
    if (draft->stored.undoes)
        json_put_flag(names, draft->stored.undoes, true);
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all) {
        if (rollout->stored.undoes &&
            (!rollout->stored.ended || rollout_has_open_failures(rollout)))
            json_put_flag(names, rollout->stored.undoes, true);
    }
    INDEX_FOREACH(const struct rollout, standing, &core->rollouts.standing) {
        const struct rollout *rival = rollout_rival(core, standing);
        json_put_flag(names, standing->name, true);
        if (rival)
            json_put_flag(names, rival->name, true);
    }
    return names;
}

/* Failed rollouts are counted apart, or successes would push out a failure that nobody has seen to:
 * its alarm would clear, and an automatic fix would be repeated. */
static void forget_old_rollouts(const struct core *core, const struct rollout *draft,
                                struct change *change)
{
    const struct rollouts *rollouts = &core->rollouts;
    if (rollouts->all.count - rollouts->standing.count < ROLLOUTS_ROUTINE_MAX)
        return;
    json_t *relied_on = list_relied_on(core, draft);
    size_t routine = 0, failed = 0, others = 0;
    for (size_t i = rollouts->all.count; i-- > 0;) {
        const struct rollout *rollout = index_at(&rollouts->all, i);
        if (rollout->is_live || json_object_get(relied_on, rollout->name))
            continue;
        bool holds_a_stop = succession_needs(core, rollout);
        bool has_failed = rollout->state == ROLLOUT_FAILED || rollout_has_open_failures(rollout);
        size_t *kept = has_failed || holds_a_stop ? &failed : &others;
        if (rollout_is_routine(rollout) && !holds_a_stop ? ++routine >= ROLLOUTS_ROUTINE_MAX
                                                         : ++*kept >= ROLLOUTS_ENDED_MAX)
            batch_delete(&change->batch, ROLLOUT_KEY, rollout->name);
    }
    json_decref(relied_on);
}

void rollout_describe_change(struct change *change, const struct rollout *rollout, const char *verb)
{
    struct buf checks = {0};
    for (size_t i = 0; i < json_array_size(rollout->stored.checks); i++)
        buf_printf(&checks, "%s%s", i ? ", " : "",
                   json_string_value(json_array_get(rollout->stored.checks, i)));
    char *type = xasprintf("rollout-%s", verb);
    char *entity = xasprintf("rollout=%s", rollout_id(rollout));
    change_describe(change, type, entity, "%s rollout %s%s %s", verb, rollout_id(rollout),
                    rollout->stored.undoes     ? ", which undoes"
                    : rollout->stored.enforces ? ", which enforces"
                                               : " of",
                    buf_text(&checks));
    free(entity);
    free(type);
    buf_fini(&checks);
}

static size_t count_open(const struct rollouts *rollouts)
{
    size_t open = 0;
    INDEX_FOREACH(const struct rollout, rollout, &rollouts->live)
        open += !rollout->stored.enforces && !rollout_has_ended(rollout);
    return open;
}

/* Rollouts that fill the room must not stand in the way of an undo, so those have as much again. */
int plan_rollout_from_draft(const struct core *core, const struct rollout *rollout,
                            const char *user, struct change *change, struct error *err)
{
    bool takes_over = rollout->stored.by_policy && !text_equal(user, AUTO_FIX_USER);
    size_t emptied = takes_over ? takeover_plan(core, rollout, change) : 0;
    size_t open_max = ROLLOUTS_LIVE_MAX * (rollout->stored.undoes ? 2 : 1);
    if (!rollout->stored.enforces && count_open(&core->rollouts) >= open_max + emptied)
        return error_as(err, ERROR_CONFLICT, "%zu rollouts are running or paused; abort one first",
                        open_max);
    json_t *record = json_copy(rollout->stored.json);
    json_put_text(record, "user", user);
    json_put(record, "created_at", json_time(change->now.wall_ms));
    batch_put(&change->batch, record, ROLLOUT_KEY, rollout->name);
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps)
            batch_put(&change->batch, json_incref(step->stored.json), STEP_KEY, rollout->name,
                      lane->name, step->name);
    }
    if (rollout->stored.undoes)
        undo_draft_stop_source(core, rollout, change);
    forget_old_rollouts(core, rollout, change);
    rollout_describe_change(change, rollout, "started");
    return 0;
}
