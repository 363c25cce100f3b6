/* Rule 5: the order of a step's parts, and what each must tell the agent. */
#include "rules/rules.h"

static bool asks_for(const struct noted_step *step, const char *key)
{
    const json_t *value = json_object_get(step->rollout->record, key);
    return value && !json_is_false(value);
}

static void check_lease(struct world *world, const struct noted_step *step, const json_t *fix)
{
    const json_t *saving = json_object_get(fix, "step");
    if (!asks_for(step, "undo"))
        return;
    REQUIRE(world,
            json_get_int(saving, "lease_ms", 0) ==
                json_get_duration_ms(step->rollout->record, "confirm_within", 5 * MINUTE_MS),
            "rule 5: %s is touched without a lease", step->name);
    REQUIRE(world, !asks_for(step, "after") || json_object_get(saving, "after"),
            "rule 5: %s could not run `after` by itself", step->name);
}

/* A hook that did not work must not keep a host from being undone. Another rollout may have ended
 * the drain of a step that has waited between two phases, or for its retry. */
static void check_drained(struct world *world, const struct noted_step *step, enum step_part part)
{
    const json_t *trial = record_trial(step->record);
    const struct machine *host = step->host;
    bool was_tried = json_get_flag(trial, "before_ran") &&
                     (part == PART_UNDO || json_get_flag(step->record, "touched"));
    bool is_too_late = host->lease.state >= IS_RESTORING &&
                       text_equal(host->lease.step->id, json_get_text(trial, "id"));
    if (asks_for(step, "before") && (part == PART_CHECK || json_get_flag(trial, "changed")))
        REQUIRE(world, host->drained || was_tried || is_too_late,
                "rule 5: %s is changed before it is drained", step->name);
}

static void check_hooks(struct world *world, const struct noted_step *step, enum step_part part)
{
    const struct saved_step *saved =
        copies_find(step->host, json_get_text(record_trial(step->record), "id"));
    if (part == PART_CHECK || part == PART_UNDO)
        check_drained(world, step, part);
    if (part == PART_AFTER && record_trial_ended(step->record, "failed") &&
        !asks_for(step, "undoes"))
        REQUIRE(world, !copies_await_undo(saved),
                "rule 5: %s is put back into service, though changed and failed", step->name);
}

void rules_check_course(struct world *world, struct noted_step *step, const struct machine *machine,
                        const json_t *fix)
{
    enum step_part part = fix_part(fix);
    if (part <= PART_AFTER)
        coverage_note(world, SEEN_HOOK);
    REQUIRE(world,
            !machine->agent.is_old ||
                (!json_object_get(fix, "step") && part != PART_REBOOT && part != PART_UNDO),
            "%s is sent what its agent is too old for", step->name);
    if (step->rollout->policy_changed)
        return;
    if (!noted_step_undoes(step))
        check_lease(world, step, fix);
    if (!step->host->was_cloned)
        check_hooks(world, step, part);
    if (part == PART_CHECK && !noted_step_undoes(step)) {
        REQUIRE(world, !json_object_get(step->attempt.parts, "trying reboot, task 0"),
                "rule 5: %s is fixed after its reboot", step->name);
        const json_t *check = store_get(&world->store, "check/%s", json_get_text(fix, "check"));
        step->attempt.owes_reboot |= json_object_get(check, "reboot") != NULL;
    }
}

void rules_check_keep(struct world *world, const char *trial_id)
{
    struct noted_step *step = ledger_step_of_trial(world, trial_id);
    REQUIRE(world, step, "rule 5: an agent is told to keep a step that is not stored");
    if (step->attempt.keep_was_sent)
        return;
    REQUIRE(world, record_is_on_trial(step->record),
            "rule 5: %s is told to keep a step whose trial has ended", step->name);
    rules_check_evidence(world, step);
    step->attempt.keep_was_sent = true;
}
