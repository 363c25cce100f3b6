/* Rule 5: what has stopped a rollout stays, and enforcement neither piles rollouts up nor calls a
 * spec proven that is not. */
#include "rules/rules.h"

static bool stands(const json_t *record)
{
    return json_get_flag(record, "enforces") && !json_get_flag(record, "superseded");
}

static void check_stands_alone(struct world *world, const struct noted_rollout *own,
                               const json_t *record)
{
    const json_t *checks = json_object_get(record, "checks");
    INDEX_FOREACH(const struct noted_rollout, other, &world->ledger.rollouts) {
        for (size_t i = 0; other != own && stands(other->record) && i < json_array_size(checks);
             i++) {
            const char *check = json_string_value(json_array_get(checks, i));
            REQUIRE(world, !json_list_has(json_object_get(other->record, "checks"), check),
                    "rule 5: two rollouts enforce %s", check);
        }
    }
}

/* Whether the spec is bad, and no host has been given it. */
static bool is_bad_and_untried(const struct world *world, const json_t *record,
                               enum subject subject)
{
    const struct wish *wish = &world->declared.wishes[subject];
    const json_t *pin = json_object_get(json_object_get(record, "pins"), subject_names[subject]);
    if (!pin || flaw_of(world, subject, wish->version) == FLAW_NONE)
        return false;
    EACH_MACHINE(machine, world) {
        if (machine->was_harmed)
            return false;
    }
    return true;
}

static void check_proven(struct world *world, const struct noted_rollout *rollout,
                         const json_t *record)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        REQUIRE(world, rollout->has_kept || !is_bad_and_untried(world, record, subject),
                "rule 5: %s is proven, though no host has it", subject_names[subject]);
}

/* A label that mends the spec of a host that has failed ends the pause which that failure caused.
 */
static void check_revived(struct world *world, const struct noted_rollout *rollout)
{
    const json_t *old = rollout->record;
    bool is_mended = stands(old) && json_get_flag(old, "still_heals") &&
                     !json_get_flag(old, "aborted") && rollout->round > rollout->stopped_in;
    REQUIRE(world, operator_is_reviving(world) || is_mended,
            "rule 5: rollout %s was stopped, and goes on unasked", rollout->name);
}

void rules_check_rollout_record(struct world *world, const struct noted_rollout *rollout,
                                const json_t *record)
{
    const json_t *old = rollout->record;
    if (!old && stands(record))
        check_stands_alone(world, rollout, record);
    if (json_get_flag(record, "proven") && !json_get_flag(old, "proven"))
        check_proven(world, rollout, record);
    if (record_is_stopped(old) && !record_is_stopped(record))
        check_revived(world, rollout);
}
