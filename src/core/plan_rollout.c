/* Starting and steering rollouts. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/rollout_engine.h"
#include "core/site_options.h"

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
    {.name = "site_options", .type = FIELD_MAPPING, .fields = site_option_fields},
    {.name = "site_options_by_subcloud", .type = FIELD_ANY, .check = site_options_read_by_subcloud},
    {0},
};

static int check_fixable(const struct check *check, const json_t *record, struct error *err)
{
    const struct check_spec *spec = &check->spec;
    const struct check_kind *kind = spec->kind;
    bool prestage = json_get_flag(record, "prestage"), finalize = json_get_flag(record, "finalize");
    if (prestage && finalize)
        return error_invalid(err, "a rollout can prestage or finalize, but not both");
    if (finalize && !kind->finalizes)
        return error_invalid(err, "%s is a %s check, which has nothing to finalize", check->name,
                             kind->name);
    if (prestage)
        return kind->prestage
                   ? 0
                   : error_invalid(err, "%s is a %s check, which has nothing to prestage",
                                   check->name, kind->name);
    if (spec->fix || spec->phases || (!kind->fix && spec->places & CHECK_FIXED_THROUGH_SITE))
        return 0;
    const char *lack = !kind->fix         ? "its kind has none of its own"
                       : kind->why_no_fix ? kind->why_no_fix(spec->json)
                                          : NULL;
    if (lack && (!(spec->places & CHECK_ON_AGENT) || text_equal(spec->from, "controller")))
        return error_invalid(err,
                             "the check %s has no fix: Muster only audits it, as a `fix` needs a "
                             "check that runs on hosts with an agent",
                             check->name);
    if (lack)
        return error_invalid(err, "the check %s has no fix: %s; give it `fix: [command, ...]`",
                             check->name, lack);
    return 0;
}

static int check_checks(const struct fleet *fleet, json_t *record, struct error *err)
{
    json_t *names = json_object_get(record, "checks");
    if (json_array_size(names) == 0)
        return error_invalid(err, "name at least one check to fix");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct check *check =
            fleet_check(fleet, json_string_value(json_array_get(names, i)), err);
        if (!check || check_fixable(check, record, err) < 0)
            return -1;
        for (size_t j = 0; j < i; j++) {
            if (json_equal(json_array_get(names, j), json_array_get(names, i)))
                return error_invalid(err, "the check %s is named twice", check->name);
        }
    }
    return 0;
}

/* Pin the checks as they are now, if they can be fixed. */
static int pin(const struct fleet *fleet, json_t *record, struct error *err)
{
    json_t *pins = check_checks(fleet, record, err) == 0 ? rollout_pins(fleet, record, err) : NULL;
    if (pins)
        json_put(record, "pins", pins);
    return pins ? 0 : -1;
}

static int check_gates(const struct rollout *rollout, const struct host *host, struct error *err)
{
    for (size_t i = 0; i < json_array_size(rollout->stored.gates); i++) {
        const char *gate = json_string_value(json_array_get(rollout->stored.gates, i));
        if (!index_find(&host->subcloud->rollups, gate))
            return error_invalid(err,
                                 "the gate %s applies to nothing in the subcloud %s, so it could "
                                 "never open there",
                                 gate, host->subcloud->name);
    }
    return 0;
}

static int add_step(const struct core *core, struct rollout_draft *draft, const struct host *host,
                    struct error *err)
{
    struct rollout *rollout = draft->rollout;
    if ((draft->filter && !draft->filter(core, host, draft->context)) ||
        !rollout_concerns(rollout, host))
        return 0;
    if (host->subcloud->spec.management == MANAGEMENT_MANAGED &&
        check_gates(rollout, host, err) < 0)
        return -1;
    json_t *record = json_pack("{ss ss}", "state", step_state_names[STEP_PENDING], "pin",
                               step_pin(rollout, host).text);
    struct step *step = rollout_put_step(rollout, host->subcloud->name, host->name, record);
    json_decref(record);
    step->hindrance = hindrance_of(core, step);
    step_set_state(step, hindrance_state(step->hindrance));
    draft->any_fixable |= step->hindrance >= HINDRANCE_IN_SYNC;
    return 0;
}

static int add_steps(const struct core *core, struct rollout_draft *draft,
                     const struct subcloud *subcloud, struct error *err)
{
    if (subcloud->whole && subcloud_is_selected(subcloud, draft->selector) &&
        add_step(core, draft, subcloud->whole, err) < 0)
        return -1;
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (host_is_selected(host, draft->selector) && add_step(core, draft, host, err) < 0)
            return -1;
    }
    return 0;
}

/* For a rollout that could touch nothing at all. */
static int refuse_idle(const struct core *core, const struct rollout_draft *draft,
                       struct error *err)
{
    const struct check *first_check =
        index_find(&core->fleet.checks, draft->rollout->tasks[0].check);
    if (draft->rollout->lanes.count == 0 && first_check->spec.kind->needs_issuer)
        return error_invalid(err,
                             "the check %s has no fix here: only a StarlingX subcloud with an "
                             "`issuer` has one, and agents renew by themselves",
                             first_check->name);
    if (draft->rollout->lanes.count == 0)
        return error_as(err, ERROR_NOT_FOUND,
                        "nothing matched: no %s%s has any of these checks with a fix for it",
                        draft->rollout->stored.finalize ? "StarlingX subcloud" : "host",
                        draft->selector ? " that the selector matches" : "");
    const struct lane *lane = index_at(&draft->rollout->lanes, 0);
    const struct step *first = index_at(&lane->steps, 0);
    char *detail = step_detail(core, first);
    error_as(err, ERROR_CONFLICT, "no selected host may be fixed; %s: %s", first->target, detail);
    free(detail);
    return -1;
}

struct rollout_draft *rollout_draft_new(const struct core *core, json_t *written,
                                        host_filter *filter, void *context, struct error *err)
{
    struct selector *selector;
    struct rollout_draft *draft = NULL;
    json_t *record = schema_read(written, fields, NULL, err);
    if (record && pin(&core->fleet, record, err) == 0 &&
        selector_parse(json_get_text(record, "select"), &selector, err) == 0) {
        char *name = xasprintf("%010" PRIu64, rollouts_next_id(&core->rollouts));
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
        if (visits >= APPLY_VISITS_PER_RUN)
            return PLAN_UNFINISHED;
        const struct subcloud *subcloud = index_at(subclouds, draft->next_subcloud++);
        if (add_steps(core, draft, subcloud, err) < 0)
            return -1;
        visits += (1 + subcloud->hosts.count) * draft->rollout->task_count;
    }
    return draft->any_fixable ? site_options_check(core, draft->rollout, err)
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

/* Failed ones are counted apart, or successes would push out a failure that nobody has seen to: its
 * alarm would clear, and an automatic fix would be repeated. */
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

static void describe(struct change *change, const struct rollout *rollout, const char *verb)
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
    describe(change, rollout, "started");
    return 0;
}

static bool is_among(const struct core *core, const struct host *host, void *subclouds)
{
    (void)core;
    return json_object_get(subclouds, host->subcloud->name) != NULL;
}

int plan_rollout_start(const struct core *core, json_t *written, const char *user,
                       struct change *change, char **id, struct error *err)
{
    return plan_rollout_start_among(core, written, NULL, user, change, id, err);
}

int plan_rollout_start_among(const struct core *core, json_t *written, json_t *subclouds,
                             const char *user, struct change *change, char **id, struct error *err)
{
    struct rollout_draft *draft =
        rollout_draft_new(core, written, subclouds ? is_among : NULL, subclouds, err);
    int rc = draft ? PLAN_UNFINISHED : -1;
    while (rc == PLAN_UNFINISHED)
        rc = rollout_draft_advance(core, draft, err);
    if (rc == 0)
        rc = plan_rollout_from_draft(core, draft->rollout, user, change, err);
    if (rc == 0)
        *id = xstrdup(rollout_id(draft->rollout));
    rollout_draft_free(draft);
    return rc;
}

/* A failed step starts again at its first task, each being audited before its fix, unless that
 * would repeat fixes that no audit can call off. */
static bool may_start_over(const struct rollout *rollout)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        if (rollout->tasks[i].phases > 0)
            return false;
    }
    return !rollout->stored.force;
}

static void renew_step(const struct core *core, const struct step *step, bool retry,
                       struct change *change)
{
    const struct host *host = step_host(core, step);
    bool again = retry && step->stored.state == STEP_FAILED;
    struct phrase pin = host ? step_pin(step->lane->rollout, host) : (struct phrase){""};
    if (!again && (step_is_over(step) || !host || text_equal(pin.text, step->stored.pin)))
        return;
    json_t *record = json_copy(step->stored.json);
    json_put_text(record, "pin", pin.text);
    if (again) {
        json_put_text(record, "state", step_state_names[STEP_PENDING]);
        if (may_start_over(step->lane->rollout)) {
            json_object_del(record, "position");
            json_object_del(record, "at_gate");
        }
        json_object_del(record, "detail");
        json_object_del(record, "output");
    }
    batch_put(&change->batch, record, STEP_KEY, step->lane->rollout->name, step->lane->name,
              step->name);
}

/* Steps remember their place by number, so the list of tasks cannot change under them. */
static int check_same_phases(const struct rollout *rollout, json_t *record, struct error *err)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct task *task = &rollout->tasks[i];
        json_t *pinned = json_object_get(json_object_get(record, "pins"), task->check);
        if ((size_t)json_get_int(pinned, "phases", 0) != task->phases)
            return error_as(err, ERROR_CONFLICT, "the check %s now has another number of phases",
                            task->check);
    }
    return 0;
}

static int pin_again(const struct core *core, const struct rollout *rollout, json_t *record,
                     struct error *err)
{
    return pin(&core->fleet, record, err) < 0 ? -1 : check_same_phases(rollout, record, err);
}

int rollout_check_resumable(const struct core *core, const struct rollout *rollout,
                            struct error *err)
{
    json_t *record = json_copy(rollout->stored.json);
    int rc = pin_again(core, rollout, record, err);
    json_decref(record);
    return rc;
}

static int carry_on(const struct core *core, const struct rollout *rollout, json_t *record,
                    bool retry, struct change *change, struct error *err)
{
    size_t failed = rollout->counts[STEP_FAILED];
    if (retry && failed == 0)
        return error_as(err, ERROR_CONFLICT, "rollout %s has no failed step to retry",
                        rollout_id(rollout));
    if (pin_again(core, rollout, record, err) < 0) {
        err->kind = ERROR_CONFLICT;
        return error_prefix(err, "rollout %s cannot go on, so abort it and start another",
                            rollout_id(rollout));
    }
    json_object_del(record, "paused");
    json_object_del(record, "ended_at");
    json_put_int(record, "forgiven", retry ? 0 : (int64_t)failed);
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps)
            renew_step(core, step, retry, change);
    }
    return 0;
}

enum verb { VERB_PAUSE, VERB_RESUME, VERB_ABORT, VERB_RETRY };

/* Whether the rollout is already as the verb would leave it. */
static bool is_already(const struct rollout *rollout, enum verb verb)
{
    return (verb == VERB_PAUSE && rollout->state == ROLLOUT_PAUSED) ||
           (verb == VERB_RESUME && rollout->state == ROLLOUT_RUNNING) ||
           (verb == VERB_ABORT && rollout->state == ROLLOUT_ABORTED);
}

int plan_rollout_steer(const struct core *core, const char *id, const char *word, const char *user,
                       struct change *change, struct error *err)
{
    static const char *const verbs[] = {"pause", "resume", "abort", "retry", NULL};
    static const char *const done[] = {"paused", "resumed", "aborted", "retried"};
    const struct rollout *rollout = rollout_find(core, id, err);
    int place = text_find(verbs, word);
    if (!rollout || place < 0)
        return rollout ? error_unknown_word(err, "action", word, verbs) : -1;
    enum verb verb = (enum verb)place;
    if (is_already(rollout, verb))
        return 0;
    if (rollout->state > ROLLOUT_PAUSED &&
        !(rollout->state == ROLLOUT_FAILED && verb >= VERB_ABORT))
        return error_as(err, ERROR_CONFLICT, "rollout %s is %s, so it cannot be %s%s", id,
                        rollout_state_names[rollout->state], done[verb],
                        rollout->state == ROLLOUT_ABORTED && verb != VERB_PAUSE
                            ? "; start a new one, which skips what is in sync by now"
                            : "");

    json_t *record = json_copy(rollout->stored.json);
    if (verb == VERB_PAUSE) {
        json_put(record, "paused", json_sprintf("%s paused it", user ? user : "someone"));
    } else if (verb == VERB_ABORT) {
        json_put_flag(record, "aborted", true);
    } else if (carry_on(core, rollout, record, verb == VERB_RETRY, change, err) < 0) {
        json_decref(record);
        return -1;
    }
    batch_put(&change->batch, record, ROLLOUT_KEY, rollout->name);
    describe(change, rollout, done[verb]);
    return 0;
}
