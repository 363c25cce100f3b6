/* Rule 4, checked whenever a fix is sent, against the store and the traffic alone: that is all that
 * a controller which crashed at this moment could know. */
#include <stdlib.h>

#include "rules/rules.h"

static const char *group_of(const struct world *world, const char *site)
{
    json_t *record = store_get(&world->store, SUBCLOUD_KEY, site);
    return record ? json_get_text_or(record, "group", DEFAULT_GROUP) : NULL;
}

/* Muster's own rollouts may take the place of a step that is paused, which later goes on beside
 * them. */
static bool may_have_lent_its_place(const struct noted_step *step)
{
    const json_t *rollout = step->rollout->record;
    return json_object_get(rollout, "paused") || json_object_get(rollout, "forgiven") ||
           json_get_flag(rollout, "enforces");
}

/* An undo has a slot only while the controller has a fix of it under way. */
static bool is_at_work(const struct noted_step *step, const struct noted_step *own)
{
    if (step == own || !noted_step_undoes(step))
        return record_is(step->record, "running");
    return step->host && step->host->witness.reachable && step->attempt.awaited &&
           text_equal(step->attempt.awaited, json_get_text(step->record, "fix_id"));
}

struct load {
    json_t *sites, *group_sites;
    int64_t hosts, holders;
    bool any_automatic;
};

static void add_load(const struct world *world, const struct noted_step *own,
                     const struct noted_step *step, struct load *load)
{
    const char *group = group_of(world, step->site);
    load->holders += text_equal(step->name, own->name) &&
                     (record_is(step->record, "running") || record_is(step->record, "soaking"));
    if (!group || !is_at_work(step, own))
        return;
    if (step->rollout == own->rollout) {
        load->hosts += text_equal(step->site, own->site);
        json_put_flag(load->sites, step->site, true);
    }
    if (text_equal(group, group_of(world, own->site)) &&
        !(load->any_automatic && may_have_lent_its_place(step)))
        json_put_flag(load->group_sites, step->site, true);
}

static void check_limits(struct world *world, const struct noted_step *own)
{
    const json_t *record = own->rollout->record;
    struct load load = {.sites = json_object(), .group_sites = json_object()};
    INDEX_FOREACH(const struct noted_rollout, rollout, &world->ledger.rollouts)
        load.any_automatic |= !text_equal(json_get_text(rollout->record, "user"), "operator");
    INDEX_FOREACH(const struct noted_rollout, rollout, &world->ledger.rollouts) {
        EACH_NOTED_STEP(step, rollout)
        add_load(world, own, step, &load);
    }
    const char *group =
        json_get_text_or(store_get(&world->store, SUBCLOUD_KEY, own->site), "group", DEFAULT_GROUP);
    int64_t group_max =
        json_get_int(store_get(&world->store, "group/%s", group), "max_parallel", 0);
    REQUIRE(world, load.holders == 1, "rule 4: two rollouts hold %s", own->name);

    /* Those under way when a limit is lowered, or a subcloud moves, may finish. */
    if (!own->rollout->policy_changed) {
        REQUIRE(world, load.hosts <= json_get_int(record, "hosts_at_once", 1),
                "rule 4: too many hosts of %s at once", own->site);
        REQUIRE(world,
                (int64_t)json_object_size(load.sites) <= json_get_int(record, "max_parallel", 1),
                "rule 4: too many subclouds at once");
    }
    REQUIRE(world,
            !group_max || world->tally.regrouped ||
                (int64_t)json_object_size(load.group_sites) <= group_max,
            "rule 4: too many subclouds of the group %s at once", group);
    json_decref(load.sites);
    json_decref(load.group_sites);
}

/* A step of a standing rollout, or one that was called off, may be opened at any time. */
static void check_barrier(struct world *world, const struct noted_step *own)
{
    const struct noted_rollout *rollout = own->rollout;
    if (noted_rollout_phase(rollout, own->record) == 0 || rollout->round > 0 ||
        json_get_flag(rollout->record, "enforces"))
        return;
    EACH_NOTED_STEP(step, rollout)
    {
        bool behind =
            text_equal(step->site, own->site) && record_is(step->record, "pending") &&
            !json_get_flag(step->record, "touched") &&
            json_get_int(step->record, "position", 0) < json_get_int(own->record, "position", 0);
        REQUIRE(world, !behind, "rule 4: %s starts a phase before %s has ended the last", own->name,
                step->name);
    }
}

/* Across a restart the wall clock is all there is, and nobody may know that it is wrong. */
static void check_delay(struct world *world, const struct noted_step *own)
{
    const json_t *record = own->rollout->record;
    if (json_get_int(record, "hosts_at_once", 1) > 1 || own->rollout->policy_changed)
        return;
    EACH_NOTED_STEP(step, own->rollout)
    {
        int64_t ended_ms = step->attempt.ended_ms;
        bool is_timed = !world->controller.clock_set_ms || ended_ms > world->controller.ready_ms;
        if (step != own && text_equal(step->site, own->site) && ended_ms && is_timed)
            REQUIRE(world, world->now_ms - ended_ms >= json_get_duration_ms(record, "delay", 0),
                    "rule 4: %s follows %s too closely", own->name, step->name);
    }
}

static void check_budget(struct world *world, const struct noted_step *own)
{
    const json_t *record = own->rollout->record;
    size_t failures = 0;
    EACH_NOTED_STEP(step, own->rollout)
    {
        /* An undo that has left its host as it was holds up no other. */
        bool is_harmless = json_get_flag(record_trial(step->record), "undo_declined");
        bool awaits_word = !record_trial_ended(step->record, "failed"); /* After an outage, say. */
        failures += record_is_failure(step->record) && !is_harmless && !awaits_word &&
                    !json_get_flag(step->record, "heals");
    }
    size_t budget = share_rounded_down(share_decode(json_object_get(record, "max_failures")),
                                       own->rollout->steps.count);
    REQUIRE(world,
            failures <= (size_t)json_get_int(record, "forgiven", 0) + budget ||
                (json_get_flag(record, "enforces") && own->rollout->round > 0) ||
                own->rollout->policy_changed,
            "rule 5: a rollout goes on after more failures than it allows");
}

/* Putting a host back, into service or as it was, is never held up. */
static void check_turn(struct world *world, const struct noted_step *step, enum step_part part)
{
    const json_t *record = step->rollout->record;
    bool goes_on = json_get_flag(step->record, "on_trial");
    if (record_trial_ended(step->record, NULL) || part == PART_AFTER ||
        (goes_on && json_object_get(record, "undoes")))
        return;
    REQUIRE(world, !json_get_flag(record, "aborted"), "rule 4: an aborted rollout sends a fix");
    if (goes_on && noted_rollout_sees_steps_through(step->rollout))
        return;
    bool heals = noted_step_heals(step);
    REQUIRE(world,
            !json_object_get(record, "paused") || (heals && json_get_flag(record, "still_heals")),
            "rule 4: a paused rollout sends a fix");
    if (!heals)
        check_budget(world, step);
    if (part == PART_CHECK)
        check_barrier(world, step);
    if (!step->attempt.has_taken_host && !goes_on)
        check_delay(world, step);
}

/* Each part runs once in an attempt, and once more in its undo. The agent runs an undo at most once
 * however often it is sent, so that may be repeated until this run of the controller has had an
 * answer. */
static void check_once(struct world *world, struct noted_step *step, const json_t *fix)
{
    struct attempt *attempt = &step->attempt;
    enum step_part part = fix_part(fix);
    char *key = xasprintf("%s %s, task %d", noted_step_undoes(step) ? "undoing" : "trying",
                          json_get_text(fix, "check"),
                          part == PART_CHECK ? (int)json_get_int(step->record, "position", 0) : 0);
    const char *earlier = json_get_text(attempt->parts, key);
    bool is_lost =
        part == PART_UNDO && (text_equal(earlier, attempt->awaited) || step->host->was_cloned ||
                              attempt->sent_in != world->controller.runs);
    REQUIRE(world, is_lost || !fixer_has_run(&step->host->fixer, earlier),
            "rule 4: %s is sent this twice: %s", step->name, key);
    if (!attempt->parts)
        attempt->parts = json_object();
    json_put_text(attempt->parts, key, json_get_text(fix, "id"));
    free(key);
}

static struct noted_step *step_of(struct world *world, const json_t *fix)
{
    struct noted_step *step = ledger_step_of_fix(world, json_get_text(fix, "id"));
    REQUIRE(world, step, "rule 4: a fix is sent before it is stored");
    return step;
}

void rules_check_step(struct world *world, json_t *fix)
{
    struct noted_step *step = step_of(world, fix);
    REQUIRE(world, !json_object_get(world->ledger.fixes_sent, json_get_text(fix, "id")),
            "rule 4: a fix is sent twice");
    check_limits(world, step);
    check_turn(world, step, fix_part(fix));
    if (!noted_step_undoes(step))
        rules_check_waves(world, step);
    ledger_note_fix(world, step, fix);
}

static void check_needed(struct world *world, struct noted_step *step, enum subject subject,
                         json_t *fix)
{
    const struct pair *pair = &step->host->witness.pairs[subject];
    enum status status = witness_status(world, step->host, pair);
    REQUIRE(world,
            status == STATUS_OUT_OF_SYNC || noted_rollout_phase(step->rollout, step->record) > 0 ||
                (status == STATUS_IN_SYNC && json_get_flag(step->rollout->record, "force")),
            "rule 4: %s is fixed while %s is %s", step->name, subject_names[subject],
            status_names[status]);
    REQUIRE(world, subject_fix_version(json_object_get(fix, "input")) == pair->wish.version,
            "rule 4: %s is given another version than is declared", step->name);
}

void rules_check_fix(struct world *world, struct machine *machine, enum subject subject,
                     json_t *fix)
{
    struct noted_step *step = step_of(world, fix);
    const struct machine *host = machine->original;
    REQUIRE(world, host->site->declared.fixable && !host->declared.locked,
            "rule 4: %s is fixed though it is locked or not managed", host->title);
    if (fix_part(fix) == PART_CHECK && subject < SUBJECT_COUNT)
        check_needed(world, step, subject, fix);
    check_once(world, step, fix);
    rules_check_course(world, step, machine, fix);
    if (!step->attempt.has_taken_host)
        rules_check_availability(world, step);
    rules_check_step(world, fix);
}
