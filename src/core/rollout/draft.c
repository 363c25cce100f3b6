#include "core/rollout/draft.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/pin.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/starlingx_options.h"
#include "core/rollout/step_detail.h"
#include "core/rollout/target.h"
#include "core/spec/starlingx.h"

static const struct field fields[] = {
    {.name = "checks", .type = FIELD_LIST, .flags = FIELD_REQUIRED},
    {.name = "select", .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY},
    {.name = "gates", .type = FIELD_LIST},
    {.name = "max_parallel", .type = FIELD_COUNT, .min = 1, .max = ROLLOUT_LIMIT_MAX},
    {.name = "hosts_at_once", .type = FIELD_COUNT, .min = 1, .max = ROLLOUT_LIMIT_MAX},
    {.name = "delay", .type = FIELD_DURATION, .max = 7 * DAY_MS},
    {.name = "canary", .type = FIELD_COUNT, .max = ROLLOUT_LIMIT_MAX},
    {.name = "max_failures", .type = FIELD_COUNT, .max = ROLLOUT_LIMIT_MAX},
    {.name = "force", .type = FIELD_FLAG},
    {.name = "prestage", .type = FIELD_FLAG},
    {.name = "finalize", .type = FIELD_FLAG},
    {.name = "site_options", .type = FIELD_MAPPING, .fields = starlingx_option_fields},
    {.name = "site_options_by_subcloud",
     .type = FIELD_ANY,
     .check = starlingx_options_read_by_subcloud},
    {0},
};

static int check_gates(const struct rollout *rollout, const struct target *target,
                       struct error *err)
{
    for (size_t i = 0; i < json_array_size(rollout->stored.gates); i++) {
        const char *gate = json_string_value(json_array_get(rollout->stored.gates, i));
        if (!index_find(&target->subcloud->rollups, gate))
            return error_invalid(err,
                                 "the gate %s applies to nothing in the subcloud %s, so it could "
                                 "never open there",
                                 gate, target->subcloud->name);
    }
    return 0;
}

static int add_step(const struct core *core, struct rollout_draft *draft,
                    const struct target *target, struct error *err)
{
    struct rollout *rollout = draft->rollout;
    if ((draft->filter && !draft->filter(core, target, draft->context)) ||
        !rollout_concerns(rollout, target))
        return 0;
    if (target->subcloud->spec.management == MANAGEMENT_MANAGED &&
        check_gates(rollout, target, err) < 0)
        return -1;
    json_t *record = json_pack("{ss ss}", "state", step_state_names[STEP_PENDING], "pin",
                               step_pin(rollout, target).text);
    struct step *step =
        rollout_put_step(rollout, target->subcloud->name, target_key(target), record);
    json_decref(record);
    step->blocker = step_blocker(core, step);
    step_set_state(step, blocker_state(step->blocker));
    draft->any_fixable |= step->blocker >= BLOCKER_IN_SYNC;
    return 0;
}

static int add_steps(const struct core *core, struct rollout_draft *draft,
                     const struct subcloud *subcloud, struct error *err)
{
    if (subcloud_is_polled(subcloud) && subcloud_is_selected(subcloud, draft->selector) &&
        add_step(core, draft, &subcloud->target, err) < 0)
        return -1;
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (host_is_selected(host, draft->selector) &&
            add_step(core, draft, &host->target, err) < 0)
            return -1;
    }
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

struct rollout_draft *rollout_draft_new(const struct core *core, json_t *written,
                                        target_filter *filter, void *context, struct error *err)
{
    struct selector *selector;
    struct rollout_draft *draft = NULL;
    json_t *record = schema_read(written, fields, NULL, err);
    if (record && rollout_pin(&core->fleet, record, err) == 0 &&
        selector_parse(json_get_text(record, "select"), &selector, err) == 0) {
        char *name = xasprintf("%010" PRIu64, rollouts_next_id(core));
        draft = NEW(struct rollout_draft);
        *draft = (struct rollout_draft){.rollout = rollout_new(name, record),
                                        .selector = selector,
                                        .filter = filter,
                                        .context = context};
        free(name);
    }
    json_decref(record);
    return draft;
}

int rollout_draft_advance(const struct core *core, struct rollout_draft *draft, struct error *err)
{
    const struct index *subclouds = &core->fleet.subclouds;
    for (size_t visits = 0; draft->next_subcloud < subclouds->count;) {
        if (visits >= FLEET_VISITS_PER_RUN)
            return PLAN_UNFINISHED;
        const struct subcloud *subcloud = index_at(subclouds, draft->next_subcloud++);
        if (add_steps(core, draft, subcloud, err) < 0)
            return -1;
        visits += (1 + subcloud->hosts.count) * draft->rollout->task_count;
    }
    return draft->any_fixable ? starlingx_options_validate(core, draft->rollout, err)
                              : refuse_idle(core, draft, err);
}

void rollout_draft_free(struct rollout_draft *draft)
{
    if (!draft)
        return;
    rollout_free(draft->rollout);
    selector_free(draft->selector);
    free(draft);
}

/* Failed rollouts are counted apart, or successes would push out a failure that nobody has seen to:
 * its alarm would clear, and an automatic fix would be repeated. */
static void forget_old_rollouts(const struct rollouts *rollouts, struct change *change)
{
    size_t routine = 0, failed = 0, others = 0;
    for (size_t i = rollouts->all.count; i-- > 0;) {
        const struct rollout *rollout = index_at(&rollouts->all, i);
        if (index_find(&rollouts->live, rollout->name))
            continue;
        size_t *kept = rollout->state == ROLLOUT_FAILED ? &failed : &others;
        if (rollout_is_routine(rollout) ? ++routine >= ROLLOUTS_ROUTINE_MAX
                                        : ++*kept >= ROLLOUTS_ENDED_MAX)
            batch_delete(&change->batch, ROLLOUT_KEY, rollout->name);
    }
}

void rollout_describe_change(struct change *change, const struct rollout *rollout, const char *verb)
{
    struct buf checks = {0};
    for (size_t i = 0; i < json_array_size(rollout->stored.checks); i++)
        buf_printf(&checks, "%s%s", i ? ", " : "",
                   json_string_value(json_array_get(rollout->stored.checks, i)));
    char *type = xasprintf("rollout-%s", verb);
    char *entity = xasprintf("rollout=%s", rollout_id(rollout));
    change_describe(change, type, entity, "%s rollout %s of %s", verb, rollout_id(rollout),
                    buf_text(&checks));
    free(entity);
    free(type);
    buf_fini(&checks);
}

int plan_rollout_from_draft(const struct core *core, const struct rollout *rollout,
                            const char *user, struct change *change, struct error *err)
{
    if (core->rollouts.live.count >= ROLLOUTS_LIVE_MAX)
        return error_as(err, ERROR_CONFLICT, "%d rollouts are running or paused; abort one first",
                        ROLLOUTS_LIVE_MAX);
    json_t *record = json_copy(rollout->stored.json);
    json_put_text(record, "user", user);
    json_put(record, "created_at", json_time(change->now.wall_ms));
    batch_put(&change->batch, record, ROLLOUT_KEY, rollout->name);
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps)
            batch_put(&change->batch, json_incref(step->stored.json), STEP_KEY, rollout->name,
                      lane->name, step->name);
    }
    forget_old_rollouts(&core->rollouts, change);
    rollout_describe_change(change, rollout, "started");
    return 0;
}
