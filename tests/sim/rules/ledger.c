#include "rules/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "world/world.h"

#include "core/spec/policy_spec.h"

#define PREFIX "rollout/"

bool record_is(const json_t *record, const char *state)
{
    return text_equal(json_get_text(record, "state"), state);
}

bool record_is_over(const json_t *record)
{
    return !record_is(record, "pending") && !record_is(record, "running") &&
           !record_is(record, "soaking");
}

json_t *record_trial(const json_t *record)
{
    return json_object_get(record, "trial");
}

bool record_trial_ended(const json_t *record, const char *how)
{
    const char *end = json_get_text(record_trial(record), "end");
    return end && (!how || text_equal(end, how));
}

bool record_is_failure(const json_t *record)
{
    return record_is(record, "failed") ||
           (record_trial_ended(record, "failed") && !record_is(record, "skipped"));
}

bool record_is_on_trial(const json_t *record)
{
    return (record_is(record, "running") || record_is(record, "soaking")) &&
           !record_trial_ended(record, NULL);
}

bool record_is_of_deleted_host(const json_t *record)
{
    return text_equal(json_get_text(record, "detail"), "the host was deleted");
}

bool record_is_stopped(const json_t *record)
{
    return json_object_get(record, "paused") || json_get_flag(record, "aborted");
}

bool noted_step_undoes(const struct noted_step *step)
{
    return record_trial_ended(step->record, NULL) ||
           json_object_get(step->rollout->record, "undoes");
}

bool noted_step_heals(const struct noted_step *step)
{
    return json_get_flag(step->record, "heals") && json_get_flag(step->rollout->record, "proven");
}

bool noted_step_has_drained(const struct world *world, const struct noted_step *step)
{
    const struct machine *host = step->host;
    return host->drained &&
           text_equal(json_get_text(world->ledger.fixes_sent, host->drained_by.text),
                      step->rollout->name);
}

int64_t noted_rollout_phase(const struct noted_rollout *rollout, const json_t *record)
{
    json_t *pins = json_object_get(rollout->record, "pins"), *check;
    int64_t position = json_get_int(record, "position", 0);
    size_t i;
    json_array_foreach(json_object_get(rollout->record, "checks"), i, check) {
        json_t *pin = json_object_get(pins, json_string_value(check));
        int64_t tasks = max_ms(json_get_int(pin, "phases", 0), 1);
        if (position < tasks)
            break;
        position -= tasks;
    }
    return position;
}

bool noted_rollout_sees_steps_through(const struct noted_rollout *rollout)
{
    const json_t *record = rollout->record;
    return json_get_flag(record, "undo") || json_get_duration_ms(record, "soak", 0) ||
           json_object_get(record, "before") || json_object_get(record, "after");
}

bool noted_rollout_counts_sites(const struct noted_rollout *rollout)
{
    const struct noted_step *first = index_at(&rollout->steps, 0);
    const struct noted_step *last = index_last(&rollout->steps);
    return !text_equal(first->site, last->site);
}

static struct noted_step *open_step(struct world *world, struct noted_rollout *rollout,
                                    const char *name)
{
    struct noted_step *step = index_find(&rollout->steps, name);
    if (step)
        return step;
    const char *slash = strchr(name, '/');
    step = NEW(struct noted_step);
    *step = (struct noted_step){
        .name = xstrdup(name), .site = xstrndup(name, (size_t)(slash - name)), .rollout = rollout};
    const struct site *site = index_find(&world->sites, step->site);
    step->host = site ? index_find(&site->machines, slash + 1) : NULL;
    index_add(&rollout->steps, step);
    return step;
}

struct noted_rollout *ledger_open(struct world *world, const char *key, struct noted_step **step)
{
    if (!text_starts_with(key, PREFIX))
        return NULL;
    const char *start = key + strlen(PREFIX), *end = strchrnul(start, '/');
    char *name = xstrndup(start, (size_t)(end - start));
    struct noted_rollout *rollout = index_find(&world->ledger.rollouts, name);
    if (!rollout) {
        rollout = NEW(struct noted_rollout);
        rollout->name = xstrdup(name);
        index_add(&world->ledger.rollouts, rollout);
    }
    free(name);
    *step = *end ? open_step(world, rollout, end + 1) : NULL;
    return rollout;
}

static void attempt_fini(struct attempt *attempt)
{
    json_decref(attempt->parts);
    free(attempt->awaited);
    *attempt = (struct attempt){0};
}

static void forget_rollout(struct ledger *ledger, struct noted_rollout *rollout)
{
    EACH_NOTED_STEP(step, rollout)
    {
        attempt_fini(&step->attempt);
        json_decref(step->record);
        free(step->name);
        free(step->site);
        free(step);
    }
    index_remove(&ledger->rollouts, rollout);
    index_fini(&rollout->steps);
    json_decref(rollout->record);
    free(rollout->name);
    free(rollout);
}

void ledger_fini(struct ledger *ledger)
{
    for (struct noted_rollout *rollout; (rollout = index_last(&ledger->rollouts));)
        forget_rollout(ledger, rollout);
    index_fini(&ledger->rollouts);
    json_decref(ledger->fixes_sent);
}

static bool policies_differ(const json_t *old, const json_t *new)
{
    for (const struct field *field = policy_fields; field->name; field++) {
        const json_t *a = json_object_get(old, field->name), *b = json_object_get(new, field->name);
        if ((a || b) && !json_equal(a, b))
            return true;
    }
    return false;
}

/* Only an operator may dismiss a failure that keeps its host drained. Deleting the host does. */
static void dismiss_failures(const struct world *world, const struct noted_rollout *rollout,
                             const json_t *record)
{
    const json_t *old = rollout->record;
    bool supersedes = json_get_flag(record, "superseded") != json_get_flag(old, "superseded");
    bool by_operator =
        !supersedes && (!json_get_flag(old, "aborted") || world->operator_state.committing);
    bool by_core = supersedes || json_object_get(old, "drained");
    EACH_NOTED_STEP(step, rollout)
    {
        bool is_drained = step->host && step->host->declared.host && !step->host->was_cloned &&
                          noted_step_has_drained(world, step);
        step->is_dismissed |=
            record_is(step->record, "failed") && (by_operator || (by_core && !is_drained));
    }
}

void ledger_note_rollout(struct world *world, struct noted_rollout *rollout, json_t *record)
{
    if (!record) {
        forget_rollout(&world->ledger, rollout);
        return;
    }
    rollout->round += operator_is_reviving(world);
    if (record_is_stopped(record) && !record_is_stopped(rollout->record))
        rollout->stopped_in = rollout->round;
    if (json_get_flag(record, "aborted"))
        dismiss_failures(world, rollout, record);
    rollout->policy_changed |= rollout->record && policies_differ(rollout->record, record);
    json_set_ref(&rollout->record, record);
}

/* A host that keeps its change when it is retried is still the same attempt's. */
static void begin_attempt(struct noted_step *step, const json_t *record)
{
    struct attempt old = step->attempt;
    step->attempt = (struct attempt){0};
    if (json_get_flag(record, "touched")) {
        step->attempt.is_retry = true;
        step->attempt.ended_ms = old.ended_ms;
        step->attempt.audited = old.audited;
    }
    attempt_fini(&old);
}

void ledger_note_step(struct noted_step *step, json_t *record)
{
    struct attempt *attempt = &step->attempt;
    struct noted_rollout *rollout = step->rollout;
    const json_t *old = step->record;
    bool has_target = *json_get_text_or(record, "pin", "");
    bool is_newly_selected = !old && json_object_get(record, "respecified");
    if (is_newly_selected ||
        (old && has_target &&
         !text_equal(json_get_text(old, "pin"), json_get_text(record, "pin")))) {
        rollout->round++;
        rollout->has_kept &= record_is_over(record);
    }
    if (record_is(record, "complete") && !record_is(old, "complete"))
        rollout->has_kept = true;

    step->was_deleted |= attempt->has_begun && record_is_of_deleted_host(record);

    bool is_pending = record_is(record, "pending");
    bool at_barrier = is_pending && noted_rollout_phase(rollout, record) > 0;
    if (is_pending &&
        (record_is_over(old) || record_is(old, "soaking") || record_trial_ended(old, NULL)))
        begin_attempt(step, record);
    /* Within one subcloud a phase must end on all hosts before the next starts on any, so there
     * each phase goes through the waves by itself. */
    if (at_barrier && !noted_rollout_counts_sites(rollout))
        attempt->has_begun = false;
    if (!record_is(record, "running"))
        attempt->has_taken_host = false;
    if (at_barrier || record_is(record, "soaking") || record_is_over(record) ||
        record_trial_ended(record, NULL) || json_get_flag(rollout->record, "aborted"))
        attempt->has_slot = attempt->had_slot = false;
    json_set_ref(&step->record, record);
    step->is_dismissed &= record_is(record, "failed");
    step->stored_as_failed = record_is_failure(record);
    step->stored_as_soaking = record_is(record, "soaking");
}

void ledger_note_fix(struct world *world, struct noted_step *step, const json_t *fix)
{
    struct attempt *attempt = &step->attempt;
    json_put_text(world->ledger.fixes_sent, json_get_text(fix, "id"), step->rollout->name);
    xstrset(&attempt->awaited, json_get_text(fix, "id"));
    attempt->sent_in = world->controller.runs;
    attempt->has_taken_host = true;
    attempt->awaits_undo = noted_step_undoes(step);
    if (attempt->awaits_undo)
        return;
    if (!attempt->has_begun) {
        attempt->began_ms = world->now_ms;
        attempt->round = step->rollout->round;
    }
    attempt->had_begun = attempt->has_begun;
    attempt->had_slot = attempt->has_slot;
    attempt->has_begun = attempt->has_slot = true;
    attempt->is_leased |= json_object_get(json_object_get(fix, "step"), "lease_ms") != NULL;
    attempt->audited = 0;
    for (enum subject subject = 0; step->host && subject < SUBJECT_COUNT; subject++)
        attempt->audited |= step->host->witness.pairs[subject].audit ? 1U << subject : 0;
}

/* A machine that has booted since the fix was committed may be a clone, and is not believed. */
void ledger_note_result(struct world *world, const struct fix_result *result, const char *boot_id)
{
    struct noted_step *step = ledger_step_of_fix(world, result->id);
    struct attempt *attempt = step ? &step->attempt : NULL;
    if (!attempt || !text_equal(attempt->awaited, result->id))
        return;
    xstrset(&attempt->awaited, NULL);
    attempt->ran_hook |= step->host && text_equal(result->id, step->host->drained_by.text);
    if (attempt->awaits_undo)
        return;
    if (result->outcome != FIX_NOT_STARTED) {
        attempt->ended_ms = world->now_ms;
    } else if (text_equal(boot_id, json_get_text(step->record, "boot_id"))) {
        attempt->has_begun = attempt->had_begun;
        attempt->has_slot = attempt->had_slot;
    }
}

struct noted_step *ledger_step_of_fix(const struct world *world, const char *fix_id)
{
    INDEX_FOREACH(struct noted_rollout, rollout, &world->ledger.rollouts) {
        EACH_NOTED_STEP(step, rollout)
        {
            if (record_is(step->record, "running") &&
                text_equal(json_get_text(step->record, "fix_id"), fix_id))
                return step;
        }
    }
    return NULL;
}

/* A rollout that undoes another shares its trials, but has the later name. */
struct noted_step *ledger_step_of_trial(const struct world *world, const char *trial_id)
{
    INDEX_FOREACH(struct noted_rollout, rollout, &world->ledger.rollouts) {
        EACH_NOTED_STEP(step, rollout)
        {
            if (text_equal(json_get_text(record_trial(step->record), "id"), trial_id))
                return step;
        }
    }
    return NULL;
}
