/* Rule 5: what a step's record says must be true of its host. */
#include <stdlib.h>

#include "rules/rules.h"

#include "core/model/state.h"

static bool lists(const struct noted_step *step, const char *key, enum subject subject)
{
    return json_list_has(json_object_get(step->rollout->record, key), subject_names[subject]);
}

/* Whether the check applies to the host, and did at the step's last fix. */
static bool applies(const struct noted_step *step, enum subject subject)
{
    return step->host->witness.pairs[subject].audit && step->attempt.audited & 1U << subject;
}

/* Whether a host that has drifted is only given back what it had. */
static bool restores_what_it_had(const struct noted_step *step)
{
    if (!noted_step_heals(step) || !json_get_flag(step->record, "drifted"))
        return false;
    for (enum subject subject = 0; step->host && subject < SUBJECT_COUNT; subject++) {
        const struct thing *thing = &step->host->things[subject];
        const struct wish *wish = &step->host->witness.pairs[subject].wish;
        bool was_installed = thing->installed_ms[wish->place] > step->attempt.began_ms;
        if (lists(step, "checks", subject) && was_installed && !step->host->was_cloned &&
            thing->versions[wish->place] == wish->version &&
            !(thing->has_lost & 1U << wish->version))
            return false;
    }
    return true;
}

static int64_t soak_ms(const struct noted_step *step)
{
    return restores_what_it_had(step) ? 0 : json_get_duration_ms(step->rollout->record, "soak", 0);
}

/* `what` is the rollout's "checks" or "gates". */
static void check_seen(struct world *world, const struct noted_step *step, const char *what,
                       int64_t since_ms)
{
    for (enum subject subject = 0; step->host && subject < SUBJECT_COUNT; subject++) {
        if (lists(step, what, subject) && applies(step, subject))
            REQUIRE(world, step->host->proven_ms[subject] >= since_ms,
                    "rule 5: %s passes, though %s was not seen in sync after its last fix and soak",
                    step->name, subject_names[subject]);
    }
}

static bool would_notice(const struct noted_step *step, enum flaw flaw)
{
    bool has_gate = lists(step, "gates", GATE) && applies(step, GATE);
    return (flaw == FLAW_CLOSES_GATE && has_gate) ||
           (flaw == FLAW_CLOSES_GATE_LATER && has_gate && soak_ms(step) >= FLAW_SHOWS_AFTER_MS);
}

/* Only the agent can tell that it could not come back, so that is not asked of `keep` itself. */
static void check_unharmed(struct world *world, const struct noted_step *step, bool is_kept)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const struct thing *thing = &step->host->things[subject];
        int place = step->host->witness.pairs[subject].wish.place;
        enum flaw flaw = flaw_of(world, subject, thing->versions[place]);
        bool cuts_off = flaw == FLAW_BLOCKS_DIALS && is_kept && step->attempt.is_leased;
        if (lists(step, "checks", subject) && thing->installed_ms[place] <= step->attempt.ended_ms)
            REQUIRE(world, !would_notice(step, flaw) && !cuts_off,
                    "rule 5: %s passes with a bad %s", step->name, subject_names[subject]);
    }
}

static bool is_plain_to_see(const struct noted_step *step)
{
    return !step->rollout->policy_changed && !(step->host && step->host->was_cloned);
}

void rules_check_evidence(struct world *world, const struct noted_step *step)
{
    const struct attempt *attempt = &step->attempt;
    int64_t since_ms = attempt->ended_ms + (step->rollout->policy_changed ? 0 : soak_ms(step));
    REQUIRE(world, world->now_ms >= since_ms, "rule 5: %s passes before its soak is over",
            step->name);
    check_seen(world, step, "checks", since_ms);
    if (!step->rollout->policy_changed)
        check_seen(world, step, "gates", since_ms);
    if (!step->host || !is_plain_to_see(step))
        return;
    check_unharmed(world, step, false);
    REQUIRE(world,
            !attempt->owes_reboot || json_object_get(attempt->parts, "trying reboot, task 0"),
            "rule 5: %s passes without its reboot", step->name);
}

static const struct saved_step *saved_for(const struct noted_step *step, const json_t *record)
{
    return copies_find(step->host, json_get_text(record_trial(record), "id"));
}

/* A host whose hooks have failed is the operator's, who may then start its step afresh. */
static void check_in_service(struct world *world, const struct noted_step *step)
{
    bool is_answerable = step->attempt.is_retry || step->attempt.ran_hook;
    REQUIRE(world,
            !is_answerable || !noted_step_has_drained(world, step) ||
                !json_object_get(step->rollout->record, "after"),
            "rule 5: %s is left drained, and its step has not failed", step->name);
}

/* In a rollout that undoes another: the record of the other's step on the same host. */
static const json_t *source_of(const struct world *world, const struct noted_step *step)
{
    return store_get(&world->store, ROLLOUT_KEY "/%s",
                     json_get_text(step->rollout->record, "undoes"), step->name);
}

static void check_complete(struct world *world, const struct noted_step *step, const json_t *record)
{
    const struct noted_rollout *rollout = step->rollout;
    bool undoes = json_object_get(rollout->record, "undoes") != NULL;
    bool gave_up = json_get_flag(rollout->record, "aborted") &&
                   !json_get_flag(rollout->record, "enforces") &&
                   !noted_rollout_sees_steps_through(rollout);
    if (!undoes && !gave_up && !step->attempt.keep_was_sent)
        rules_check_evidence(world, step);
    if (!step->host || !is_plain_to_see(step))
        return;
    const struct saved_step *saved = saved_for(step, record);
    if (undoes) {
        saved = saved ? saved : saved_for(step, source_of(world, step));
        REQUIRE(world, !copies_await_undo(saved), "rule 5: the undo of %s has not run", step->name);
        coverage_note(world, SEEN_ROLLOUT_UNDO);
    } else if (json_get_flag(rollout->record, "undo")) {
        REQUIRE(world, saved ? saved->kept : !step->attempt.is_leased,
                "rule 5: %s is complete, but its agent has not kept the step", step->name);
        check_unharmed(world, step, true);
        coverage_note(world, SEEN_KEPT);
    }
    check_in_service(world, step);
}

/* The step is stored as undone, skipped or pending. With a lease, nothing of it may be left. */
static void check_withdrawn(struct world *world, const struct noted_step *step,
                            const json_t *record)
{
    const struct machine *host = step->host;
    if (!host || !is_plain_to_see(step) || record_is_of_deleted_host(record))
        return;
    const struct saved_step *saved = saved_for(step, step->record);
    bool undoes_another = json_object_get(step->rollout->record, "undoes") != NULL;
    if (record_is(record, "undone") || (saved && saved->leased && !undoes_another))
        REQUIRE(world, !copies_await_undo(saved), "rule 5: %s is %s, but still has its change",
                step->name, json_get_text(record, "state"));
    if (!record_is_over(step->record) && step->attempt.ran_hook)
        check_in_service(world, step);
}

/* An outage says nothing against a spec that is proven. A step that was called off is shown as
 * failed only until its host has answered. */
static void check_reopened(struct world *world, const struct noted_step *step, const json_t *record)
{
    const json_t *old = step->record;
    bool is_new_spec = !text_equal(json_get_text(old, "pin"), json_get_text(record, "pin"));
    bool is_excused = record_is(old, "undone")
                          ? record_trial_ended(old, "lapsed") && json_get_flag(old, "heals")
                          : record_trial_ended(old, "called-off");
    REQUIRE(world, operator_is_reviving(world) || is_new_spec || is_excused,
            "rule 5: %s was %s, and is tried again unasked", step->name,
            json_get_text(old, "state"));
}

static void note_sights(struct world *world, const struct noted_step *step, const json_t *record)
{
    const json_t *old = step->record;
    if (record_is(record, "soaking") && !record_is(old, "soaking"))
        coverage_note(world, step->host ? SEEN_SOAK : SEEN_POLLED_SOAK);
    if (record_is(old, "soaking") && record_is_failure(record))
        coverage_note(world, SEEN_FAILURE_IN_SOAK);
    if (record_is_on_trial(old) && record_trial_ended(record, "lapsed"))
        coverage_note(world, SEEN_LAPSE);
    if (record_is_on_trial(old) && record_trial_ended(record, "called-off"))
        coverage_note(world, SEEN_CALL_OFF);
}

static void check_change(struct world *world, const struct noted_step *step, const json_t *record)
{
    const json_t *old = step->record;
    bool is_pending = record_is(record, "pending");
    if (record_is(record, json_get_text(old, "state")))
        return;
    if (record_is(record, "complete"))
        check_complete(world, step, record);
    else if (is_pending && (record_is(old, "failed") || record_is(old, "undone")))
        check_reopened(world, step, record);
    else if (is_pending && step->attempt.has_slot && !record_trial_ended(old, NULL) &&
             !json_get_flag(step->rollout->record, "aborted") && !step->rollout->policy_changed &&
             noted_rollout_phase(step->rollout, record) > 0)
        check_seen(world, step, "gates", step->attempt.ended_ms);
    else if (record_is(record, "undone") ||
             (record_is(record, "skipped") && !record_is_over(old)) ||
             (is_pending && record_trial_ended(old, NULL) && !record_is_over(old)))
        check_withdrawn(world, step, record);
}

void rules_note_stored(struct world *world, const char *key, json_t *record)
{
    struct noted_step *step;
    struct noted_rollout *rollout = world->unchecked ? NULL : ledger_open(world, key, &step);
    if (!rollout)
        return;
    if (!step) {
        if (record)
            rules_check_rollout_record(world, rollout, record);
        ledger_note_rollout(world, rollout, record);
        return;
    }
    if (record && step->record) {
        world_trace(
            world, "store: %s of rollout %d is %s, at %s%s", step->name,
            (int)strtol(rollout->name, NULL, 10), json_get_text(record, "state"),
            json_get_text_or(record, "stage", json_object_get(record, "fix_id") ? "a fix" : "rest"),
            record_trial_ended(record, NULL) ? ", and its trial has ended" : "");
        check_change(world, step, record);
        note_sights(world, step, record);
    }
    ledger_note_step(step, record);
}

static bool has_alarm(const struct core *core, const struct noted_rollout *rollout)
{
    INDEX_FOREACH(const struct alarm, alarm, &core->own_alarms) {
        if (alarm->type == &alarm_types[ALARM_ROLLOUT_FAILED] &&
            strtol(alarm->entity + sizeof("rollout"), NULL, 10) == strtol(rollout->name, NULL, 10))
            return true;
    }
    return false;
}

static void check_soak_is_clean(struct world *world, const struct noted_step *step)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const struct pair *pair = &step->host->witness.pairs[subject];
        if (pair->audit && witness_status(world, step->host, pair) == STATUS_OUT_OF_SYNC)
            REQUIRE(world, !lists(step, "checks", subject) && !lists(step, "gates", subject),
                    "rule 5: %s soaks on, though %s is out of sync", step->name,
                    subject_names[subject]);
    }
}

/* An abort dismisses the failures so far. Those of renewals are retried unasked. */
static bool needs_alarm(const struct noted_step *step)
{
    const struct noted_rollout *rollout = step->rollout;
    if (!step->stored_as_failed || json_get_flag(rollout->record, "retried"))
        return false;
    return !json_get_flag(rollout->record, "aborted") ||
           (noted_rollout_sees_steps_through(rollout) && record_is(step->record, "failed") &&
            !step->is_dismissed);
}

void rules_check_steps(struct world *world)
{
    INDEX_FOREACH(const struct noted_rollout, rollout, &world->ledger.rollouts) {
        EACH_NOTED_STEP(step, rollout)
        {
            REQUIRE(world, !needs_alarm(step) || has_alarm(world->controller.core, rollout),
                    "rule 5: %s has failed in rollout %s, under no alarm", step->name,
                    rollout->name);
            if (step->stored_as_soaking && step->host && !step->attempt.keep_was_sent)
                check_soak_is_clean(world, step);
        }
    }
}
