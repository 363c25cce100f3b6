/* Rule 4, checked whenever a fix is sent, against the store alone: that is all that a controller
 * which crashed at this moment would know. */
#include <stdlib.h>

#include "rules/rules.h"
#include "rules/trials.h"

static const char *group_of(const struct world *world, const char *site)
{
    json_t *record = store_get(&world->store, SUBCLOUD_KEY, site);
    return record ? json_get_text_or(record, "group", DEFAULT_GROUP) : NULL;
}

/* A renewal may take the place of a step that is paused, which later goes on beside it. */
static bool may_have_lent_its_place(const struct world *world, const struct stored_step *step)
{
    json_t *rollout = stored_step_rollout(world, step);
    return (world->operator_state.certificates || world->operator_state.intermediates) &&
           (json_object_get(rollout, "paused") || json_object_get(rollout, "forgiven"));
}

static void check_limits(struct world *world, const struct stored_step *own, json_t *rollout)
{
    json_t *sites = json_object(), *group_sites = json_object();
    const char *group = group_of(world, own->site);
    int64_t hosts = 0, holders = 0;
    struct stored_step step;
    for (size_t at = 0; stored_step_next(world, &at, &step);) {
        bool same_rollout = text_equal(step.rollout, own->rollout);
        bool same_site = text_equal(step.site, own->site);
        if (!stored_step_is(&step, "running") || !group_of(world, step.site))
            continue;
        hosts += same_rollout && same_site;
        holders += same_site && text_equal(step.host, own->host);
        if (same_rollout)
            json_put_flag(sites, step.site, true);
        if (text_equal(group_of(world, step.site), group) && !may_have_lent_its_place(world, &step))
            json_put_flag(group_sites, step.site, true);
    }
    int64_t hosts_max = json_get_int(rollout, "hosts_at_once", 1);
    int64_t group_max =
        json_get_int(store_get(&world->store, "group/%s", group), "max_parallel", 0);
    REQUIRE(world, holders == 1, "rule 4: two rollouts hold %s/%s", own->site, own->host);
    REQUIRE(world, hosts <= hosts_max, "rule 4: too many hosts of %s at once", own->site);
    REQUIRE(world, (int64_t)json_object_size(sites) <= json_get_int(rollout, "max_parallel", 1),
            "rule 4: too many subclouds at once");
    /* Those under way when a limit is lowered, or a subcloud moves, may finish. */
    REQUIRE(world,
            !group_max || world->tally.regrouped ||
                (int64_t)json_object_size(group_sites) <= group_max,
            "rule 4: too many subclouds of the group %s at once", group);
    json_decref(sites);
    json_decref(group_sites);
}

/* What the rollout's other steps ask of this one: a delay, the end of a phase, or a halt. */
static void check_turn(struct world *world, const struct stored_step *own, json_t *rollout)
{
    int64_t position = json_get_int(own->body, "position", 0), finished_wall_ms = 0, failures = 0;
    struct stored_step step;
    for (size_t at = 0; stored_step_next(world, &at, &step);) {
        if (!text_equal(step.rollout, own->rollout))
            continue;
        failures += stored_step_is(&step, "failed");
        if (!text_equal(step.site, own->site))
            continue;
        if (json_get_flag(step.body, "touched"))
            finished_wall_ms =
                max_ms(finished_wall_ms, json_get_int(step.body, "finished_wall_ms", 0));
        bool behind = stored_step_is(&step, "pending") && !json_get_flag(step.body, "touched") &&
                      json_get_int(step.body, "position", 0) < position;
        REQUIRE(world, !behind || stored_step_phase(world, own) == 0 || world->tally.retried,
                "rule 4: %s/%s starts a phase before %s has ended the last", own->site, own->host,
                step.host);
    }
    REQUIRE(world,
            failures <=
                json_get_int(rollout, "forgiven", 0) + json_get_int(rollout, "max_failures", 0),
            "rule 5: a rollout goes on after more failures than it allows");

    /* Across a restart the wall clock is all there is, and nobody may know that it is wrong. */
    int64_t ended_ms = trials_last_end_ms(world, own);
    int64_t waited_ms = !world->controller.clock_set_ms
                            ? world_now(world).wall_ms - finished_wall_ms
                        : ended_ms > world->controller.ready_ms ? world->now_ms - ended_ms
                                                                : NEVER;
    REQUIRE(world,
            json_get_int(rollout, "hosts_at_once", 1) > 1 ||
                waited_ms >= json_get_duration_ms(rollout, "delay", 0),
            "rule 4: %s/%s follows another host too closely", own->site, own->host);
}

static void find_step(struct world *world, json_t *fix, struct stored_step *step)
{
    for (size_t at = 0; stored_step_next(world, &at, step);) {
        if (stored_step_is(step, "running") &&
            text_equal(json_get_text(step->body, "fix_id"), json_get_text(fix, "id")))
            return;
    }
    world_fail(world, "rule 4: a fix is sent before it is stored");
}

void rules_check_step(struct world *world, json_t *fix)
{
    const char *id = json_get_text(fix, "id");
    struct stored_step step;
    find_step(world, fix, &step);
    REQUIRE(world, !json_object_get(world->fixes_sent, id), "rule 4: a fix is sent twice");
    json_put_flag(world->fixes_sent, id, true);

    json_t *rollout = stored_step_rollout(world, &step);
    REQUIRE(world, !json_object_get(rollout, "paused") && !json_get_flag(rollout, "aborted"),
            "rule 4: a rollout that was stopped sends a fix");
    check_limits(world, &step, rollout);
    check_turn(world, &step, rollout);
    trials_note_fix(world, &step);
}

static void check_needed(struct world *world, const struct machine *host, enum subject subject,
                         json_t *fix, const struct stored_step *step)
{
    const struct pair *pair = &host->witness.pairs[subject];
    enum status status = witness_status(world, host, pair);
    REQUIRE(
        world,
        status == STATUS_OUT_OF_SYNC || stored_step_phase(world, step) > 0 ||
            (status == STATUS_IN_SYNC && json_get_flag(stored_step_rollout(world, step), "force")),
        "rule 4: %s is fixed while %s is %s", host->title, subject_names[subject],
        status_names[status]);
    REQUIRE(world, subject_fix_version(json_object_get(fix, "input")) == pair->wish.version,
            "rule 4: %s is given another version than is declared", host->title);
}

void rules_check_fix(struct world *world, struct machine *host, enum subject subject, json_t *fix)
{
    struct stored_step step;
    find_step(world, fix, &step);
    rules_check_step(world, fix);
    REQUIRE(world, host->site->declared.fixable && !host->declared.locked,
            "rule 4: %s is fixed though it is locked or not managed", host->title);
    if (subject < SUBJECT_COUNT)
        check_needed(world, host, subject, fix, &step);

    /* A task is fixed again only if it never started, or an operator has asked. */
    char *task = xasprintf("%s at task %d", step.key, (int)json_get_int(step.body, "position", 0));
    const char *earlier = json_get_text(world->fixes_sent, task);
    bool ran =
        earlier && json_get_int(host->fixer.outcomes, earlier, FIX_NOT_STARTED) != FIX_NOT_STARTED;
    REQUIRE(world, !ran || world->tally.retried, "rule 4: %s is fixed twice", task);
    json_put_text(world->fixes_sent, task, json_get_text(fix, "id"));
    free(task);
}
