/* `min_available`, checked whenever the controller takes a host. It answers for what it has caused
 * or been told, but not for a fault that it cannot know of yet. */
#include <string.h>

#include "rules/rules.h"

static bool has_closed_gate(const struct machine *host, const struct noted_rollout *rollout)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        if (host->witness.pairs[subject].conclusive == STATUS_OUT_OF_SYNC &&
            json_list_has(json_object_get(rollout->record, "gates"), subject_names[subject]))
            return true;
    }
    return false;
}

static bool was_fixed_later(const struct world *world, const struct noted_step *step)
{
    INDEX_FOREACH(const struct noted_rollout, rollout, &world->ledger.rollouts) {
        const struct noted_step *other = index_find(&rollout->steps, step->name);
        if (other && record_is(other->record, "complete") &&
            (strcmp(rollout->name, step->rollout->name) > 0 ||
             json_get_int(other->record, "finished_wall_ms", 0) >
                 json_get_int(step->record, "finished_wall_ms", 0)))
            return true;
    }
    return false;
}

/* To abort a rollout is to take over the hosts that it has left broken or drained. */
static bool has_left_it_down(const struct world *world, const struct noted_step *step)
{
    const json_t *trial = record_trial(step->record);
    if (!step->record || record_is(step->record, "skipped") ||
        (record_is_over(step->record) && json_get_flag(step->rollout->record, "aborted")))
        return false;
    return (noted_step_has_drained(world, step) && step->attempt.ran_hook &&
            !step->host->was_cloned) ||
           (record_is(step->record, "failed") && json_get_flag(trial, "changed") &&
            !json_get_flag(trial, "undone") && !json_get_flag(trial, "undo_due") &&
            !json_get_flag(trial, "undo_declined") && !was_fixed_later(world, step));
}

static bool is_working_on_it(const struct noted_step *step)
{
    bool runs_fix = step->attempt.awaited &&
                    text_equal(step->attempt.awaited, json_get_text(step->record, "fix_id"));
    return record_is(step->record, "running") &&
           (runs_fix || (step->attempt.has_slot && step->attempt.has_taken_host));
}

static bool is_in_service(const struct world *world, const struct machine *host,
                          const struct noted_step *own)
{
    if (!host->declared.host || !host->witness.reachable || host->declared.locked ||
        has_closed_gate(host, own->rollout))
        return false;
    INDEX_FOREACH(const struct noted_rollout, rollout, &world->ledger.rollouts) {
        const struct noted_step *step = index_find(&rollout->steps, host->title);
        bool undoes_itself = step && record_is(step->record, "running") &&
                             host->witness.is_undoing && record_trial_ended(step->record, NULL) &&
                             step->attempt.is_leased;
        if (step && step != own &&
            (is_working_on_it(step) || has_left_it_down(world, step) || undoes_itself))
            return false;
    }
    return true;
}

/* The highest that is asked by a rollout which has one of the subcloud's hosts on trial. */
static int64_t minimum_for(const struct world *world, const struct noted_step *own)
{
    int64_t minimum = 0;
    INDEX_FOREACH(const struct noted_rollout, rollout, &world->ledger.rollouts) {
        EACH_NOTED_STEP(step, rollout)
        {
            if (text_equal(step->site, own->site) && !rollout->policy_changed &&
                (step == own || is_working_on_it(step)))
                minimum = max_ms(minimum, json_get_int(rollout->record, "min_available", 0));
        }
    }
    return minimum;
}

/* This is taken on trust, as certificates have no witness. */
static bool has_certificate_down(const struct machine *host)
{
    const struct audit *audit =
        index_find(&host->declared.host->target.audits, subject_names[CERTIFICATE]);
    return audit && audit->urgent;
}

/* A host that is out of service already costs nothing. Nor does one whose change has failed. */
void rules_check_availability(struct world *world, const struct noted_step *own)
{
    int64_t minimum = minimum_for(world, own), others = 0;
    const struct machine *host = own->host;
    if (minimum == 0 || has_certificate_down(host) || !is_in_service(world, host, own) ||
        host->drained || json_get_flag(record_trial(own->record), "before_ran") ||
        record_is_failure(own->record))
        return;
    INDEX_FOREACH(const struct noted_rollout, rollout, &world->ledger.rollouts) {
        const struct noted_step *step = index_find(&rollout->steps, host->title);
        if (step && (record_is_failure(step->record) ||
                     (step != own && json_get_flag(record_trial(step->record), "before_ran"))))
            return;
    }
    INDEX_FOREACH(const struct machine, other, &host->site->machines)
        others += other != host && is_in_service(world, other, own);
    REQUIRE(world, others >= minimum, "rule 5: taking %s leaves %d in service, and not %d",
            own->name, (int)others, (int)minimum);
    if (others == minimum)
        coverage_note(world, SEEN_LAST_SPARE_HOST);
}
