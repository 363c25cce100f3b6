#include "core/plan/rollout.h"

#include "core/rollout/draft.h"
#include "core/rollout/pin.h"
#include "core/rollout/target.h"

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

static void repin_step(const struct core *core, const struct step *step, bool retry,
                       struct change *change)
{
    const struct target *target = step_target(core, step);
    bool again = retry && step->stored.state == STEP_FAILED;
    struct phrase pin = target ? step_pin(step->lane->rollout, target) : (struct phrase){""};
    if (!again && (step_is_over(step) || !target || text_equal(pin.text, step->stored.pin)))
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

static int plan_resume(const struct core *core, const struct rollout *rollout, json_t *record,
                       bool retry, struct change *change, struct error *err)
{
    size_t failed = rollout->counts[STEP_FAILED];
    if (retry && failed == 0)
        return error_as(err, ERROR_CONFLICT, "rollout %s has no failed step to retry",
                        rollout_id(rollout));
    if (rollout_pin_again(core, rollout, record, err) < 0) {
        err->kind = ERROR_CONFLICT;
        return error_prefix(err, "rollout %s cannot go on, so abort it and start another",
                            rollout_id(rollout));
    }
    json_object_del(record, "paused");
    json_object_del(record, "ended_at");
    json_put_int(record, "forgiven", retry ? 0 : (int64_t)failed);
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps)
            repin_step(core, step, retry, change);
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
    } else if (plan_resume(core, rollout, record, verb == VERB_RETRY, change, err) < 0) {
        json_decref(record);
        return -1;
    }
    batch_put(&change->batch, record, ROLLOUT_KEY, rollout->name);
    rollout_describe_change(change, rollout, done[verb]);
    return 0;
}
