#include "core/plan/rollout.h"

#include "core/draft/draft.h"
#include "core/model/state.h"
#include "core/rollout/pin.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/target.h"
#include "core/rollout/view.h"

static bool is_among(const struct core *core, const struct target *target, void *subclouds)
{
    (void)core;
    return json_object_get(subclouds, target->subcloud->name) != NULL;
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

/* Whether the step is tried again. One that waits for word of its undo cannot be. */
static bool goes_again(const struct step *step, bool retry)
{
    if (!step_is_over(step) || step->activity != ACTIVITY_IDLE)
        return false;
    const struct rollout_record *rollout = &step->lane->rollout->stored;
    bool was_aborted = rollout->aborted && step->state == STEP_SKIPPED && !step_was_needless(step);
    return step->has_lapsed || was_aborted ||
           (retry && (step->is_failure || step->stored.recurring ||
                      (step->state == STEP_UNDONE && rollout->enforces)));
}

/* A host that still has the change takes up where it failed. Any other starts afresh. */
static json_t *record_for_retry(const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    bool goes_on = step->state == STEP_FAILED && !rollout->stored.undoes &&
                   (trial_left_change(&step->trial) || rollout->stored.mode != FIX_MODE_WHOLE);
    json_t *record =
        goes_on ? json_copy(step->stored.json) : step_record_new(&step->stored, STEP_PENDING, NULL);
    json_object_del(record, "fixed_at");
    /* A host that kept drifting has had the spec. One that failed has not. */
    bool has_had_spec = step->state == STEP_COMPLETE;
    json_put_flag(record, "drifted", has_had_spec);
    if (has_had_spec)
        json_object_set(record, "kept_trial", json_object_get(step->stored.json, "trial"));
    if (!goes_on) {
        step_record_put_owed_hook(record, step);
        return record;
    }

    struct trial trial = {0};
    trial_decode(&trial, step->stored.json);
    trial_reopen(&trial, !trial.undo_failed && !trial.undo_due);
    json_object_del(record, "trial");
    json_object_set_new(record, "trial", trial_encode(&trial));
    trial_fini(&trial);
    json_put_text(record, "state", step_state_names[STEP_PENDING]);
    if (may_start_over(rollout)) {
        json_object_del(record, "position");
        json_object_del(record, "at_gate");
    }
    json_object_del(record, "detail");
    json_object_del(record, "output");
    return record;
}

static json_t *record_as_forgiven(const struct step *step)
{
    json_t *record = json_copy(step->stored.json),
           *trial = json_copy(json_object_get(record, "trial"));
    json_put_flag(trial, "forgiven", true);
    json_put(record, "trial", trial);
    return record;
}

/* An operator cannot have seen one that is not, and it will pause the rollout again. */
static bool failure_is_stored(const struct step *step)
{
    struct trial trial = {0};
    trial_decode(&trial, step->stored.json);
    bool is_stored = step->stored.state == STEP_FAILED || trial.end == TRIAL_FAILED;
    trial_fini(&trial);
    return is_stored;
}

/* What a resume or a retry has come to, over all steps. */
struct resumption {
    bool retry;
    size_t reopened, forgiven;
    bool any_repinned;
};

static void resume_step(const struct core *core, const struct step *step,
                        struct resumption *resumption, struct change *change)
{
    const struct target *target = step_target(core, step);
    struct phrase pin = target ? step_pin(step->lane->rollout, target) : (struct phrase){""};
    bool again = goes_again(step, resumption->retry);
    bool forgives = !again && step->is_failure && failure_is_stored(step);
    bool repins =
        target && (again || !step_is_over(step)) && !text_equal(pin.text, step->stored.pin);
    resumption->reopened += again;
    resumption->forgiven += forgives;
    resumption->any_repinned |= repins;

    json_t *record = again ? record_for_retry(step)
                     : forgives && json_object_get(step->stored.json, "trial")
                         ? record_as_forgiven(step)
                     : repins ? json_copy(step->stored.json)
                              : NULL;
    if (!record)
        return;
    json_put_text(record, "pin", again || repins ? pin.text : step->stored.pin);
    batch_put(&change->batch, record, STEP_KEY, step->lane->rollout->name, step->lane->name,
              step->name);
}

/* The operator overrules whatever had stopped the enforcement. */
static void revive_standing(const struct core *core, json_t *record, bool retry)
{
    if (retry)
        json_put_flag(record, "overrules", true);
    json_object_del(record, "aborted");
    json_object_del(record, "still_heals");
    json_put_text(record, "heeds", rollouts_next_name(core).text);
}

static int refuse_retry(const struct rollout *rollout, struct error *err)
{
    if (rollout->failures == 0)
        return error_as(err, ERROR_CONFLICT, "rollout %s has no failed step to retry",
                        rollout_id(rollout));
    return error_as(err, ERROR_CONFLICT,
                    "the failed hosts of rollout %s have yet to be undone; retry it when they are, "
                    "or resume it without them",
                    rollout_id(rollout));
}

/* A check's `fix` is not always part of its steps' pins. */
static bool has_new_checks(const struct rollout *rollout, const json_t *record)
{
    const json_t *old = json_object_get(rollout->stored.json, "pins");
    for (size_t i = 0; i < rollout->task_count; i++) {
        const char *check = rollout->tasks[i].check;
        if (!json_equal(json_object_get(old, check),
                        json_object_get(json_object_get(record, "pins"), check)))
            return true;
    }
    return false;
}

static int plan_resume(const struct core *core, const struct rollout *rollout, json_t *record,
                       bool retry, struct change *change, struct error *err)
{
    struct resumption resumption = {.retry = retry};
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps)
            resume_step(core, step, &resumption, change);
    }
    if (retry && resumption.reopened == 0 && !rollout->stored.enforces)
        return refuse_retry(rollout, err);
    if (rollout_pin_again(core, rollout, record, err) < 0) {
        err->kind = ERROR_CONFLICT;
        return error_prefix(err, "rollout %s cannot go on, so abort it and start another",
                            rollout_id(rollout));
    }
    json_object_del(record, "paused");
    json_object_del(record, "ended_at");
    json_put_int(record, "forgiven", (int64_t)resumption.forgiven);
    if (!rollout->stored.undoes && (resumption.any_repinned || has_new_checks(rollout, record))) {
        json_put_int(record, "generation", (int64_t)rollout->stored.generation + 1);
        json_object_del(record, "proven");
    }
    if (rollout->stored.enforces)
        revive_standing(core, record, retry);
    return 0;
}

enum verb { VERB_PAUSE, VERB_RESUME, VERB_ABORT, VERB_RETRY };

/* Whether the rollout is already as the verb would leave it. */
static bool is_already(const struct rollout *rollout, enum verb verb)
{
    return (verb == VERB_PAUSE && rollout->state == ROLLOUT_PAUSED &&
            !rollout->stored.still_heals) ||
           (verb == VERB_RESUME && rollout->state == ROLLOUT_RUNNING && !rollout->held) ||
           (verb == VERB_ABORT && rollout->state == ROLLOUT_ABORTED &&
            !rollout_has_open_failures(rollout));
}

/* A standing rollout never ends for good while its spec is the one declared. */
static bool can_be_steered(const struct core *core, const struct rollout *rollout, enum verb verb)
{
    if (rollout->stored.enforces)
        return verb == VERB_ABORT ||
               (!rollout->stored.superseded && !rollout_changed_check(core, rollout));
    return rollout->state <= ROLLOUT_PAUSED ||
           (rollout->state == ROLLOUT_FAILED &&
            (verb >= VERB_ABORT || (verb == VERB_RESUME && rollout->lapses > 0))) ||
           (rollout->state == ROLLOUT_ABORTED && verb == VERB_ABORT);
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
    if (rollout->stored.enforces && !can_be_steered(core, rollout, verb))
        return error_as(err, ERROR_CONFLICT,
                        "rollout %s enforced checks that have changed since, so it cannot be %s; a "
                        "new rollout has taken over: see `muster rollout list --all`",
                        id, done[verb]);
    if (!can_be_steered(core, rollout, verb))
        return error_as(err, ERROR_CONFLICT, "rollout %s is %s, so it cannot be %s%s", id,
                        rollout_state_names[rollout->state], done[verb],
                        rollout->state == ROLLOUT_ABORTED && verb != VERB_PAUSE
                            ? "; start a new one, which skips what is in sync by now"
                            : "");

    json_t *record = json_copy(rollout->stored.json);
    if (verb == VERB_PAUSE) {
        json_put(record, "paused", json_sprintf("%s paused it", user ? user : "someone"));
        json_object_del(record, "still_heals");
    } else if (verb == VERB_ABORT) {
        rollout_put_abort(record, rollout);
    } else if (plan_resume(core, rollout, record, verb == VERB_RETRY, change, err) < 0) {
        json_decref(record);
        return -1;
    }
    batch_put(&change->batch, record, ROLLOUT_KEY, rollout->name);
    rollout_describe_change(change, rollout, done[verb]);
    return 0;
}

void plan_rollouts_abort_all(const struct core *core, struct change *change, json_t **ids)
{
    *ids = json_array();
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        if (rollout->state > ROLLOUT_PAUSED)
            continue;
        json_t *record = json_copy(rollout->stored.json);
        rollout_put_abort(record, rollout);
        batch_put(&change->batch, record, ROLLOUT_KEY, rollout->name);
        json_array_append_new(*ids, json_string(rollout_id(rollout)));
    }
    change_describe(change, "rollout-aborted", "fleet", "aborted all open rollouts (%zu)",
                    json_array_size(*ids));
}
