/* world.trials has, by the key of each step that was sent a fix:
 *   open, was_open   it is on trial; it was before its latest fix
 *   fix_id           of that fix, until the controller has heard how it ended
 *   ended_ms         when it heard that of the last one that ran
 *   audited          the checks that applied to its host when that fix was sent */
#include "rules/trials.h"

#include "world/world.h"

static bool is_open(const struct world *world, const struct stored_step *step)
{
    return json_get_flag(json_object_get(world->trials, step->key), "open");
}

static struct machine *host_of(const struct world *world, const struct stored_step *step)
{
    const struct site *site = index_find(&world->sites, step->site);
    return site ? index_find(&site->machines, step->host) : NULL;
}

/* Sets of names, counted over one rollout. */
struct census {
    json_t *sites, *sites_on_trial, *sites_judged, *sites_retried;
    int64_t hosts_on_trial, hosts_judged; /* Of the site in question. */
};

static struct census take_census(const struct world *world, const struct stored_step *own)
{
    struct census census = {json_object(), json_object(), json_object(), json_object(), 0, 0};
    struct stored_step step;
    for (size_t at = 0; stored_step_next(world, &at, &step);) {
        if (!text_equal(step.rollout, own->rollout))
            continue;
        bool on_trial = is_open(world, &step) || text_equal(step.key, own->key);
        bool judged = stored_step_is(&step, "complete") || stored_step_is(&step, "failed");
        bool retried = stored_step_is(&step, "pending") && json_get_flag(step.body, "touched") &&
                       stored_step_phase(world, &step) == 0;
        json_put_flag(census.sites, step.site, true);
        if (retried)
            json_put_flag(census.sites_retried, step.site, true);
        if (on_trial || judged)
            json_put_flag(on_trial ? census.sites_on_trial : census.sites_judged, step.site, true);
        census.hosts_on_trial += on_trial && text_equal(step.site, own->site);
        census.hosts_judged += judged && text_equal(step.site, own->site);
    }
    return census;
}

/* Canaries are subclouds, or hosts if the rollout has only one subcloud. */
static void check_canaries(struct world *world, const struct stored_step *own,
                           struct census *census)
{
    int64_t canaries = json_get_int(stored_step_rollout(world, own), "canary", 0);
    int64_t judged = census->hosts_judged, touched = judged + census->hosts_on_trial;
    if (json_object_size(census->sites) > 1) {
        judged = (int64_t)json_object_size(census->sites_judged);
        json_object_update(census->sites_judged, census->sites_on_trial);
        if (!json_get_flag(own->body, "touched"))
            json_object_update(census->sites_judged, census->sites_retried);
        touched = (int64_t)json_object_size(census->sites_judged);
    }
    /* A retry takes back the verdict on a canary that the operator may have let pass. */
    REQUIRE(world,
            judged >= canaries || touched <= canaries ||
                (world->tally.retried && world->tally.resumed),
            "rule 5: %s/%s is touched before the canaries have passed", own->site, own->host);
}

static void check_room(struct world *world, const struct stored_step *own)
{
    json_t *rollout = stored_step_rollout(world, own);
    struct census census = take_census(world, own);
    int64_t sites_on_trial = (int64_t)json_object_size(census.sites_on_trial);
    REQUIRE(world,
            sites_on_trial <= json_get_int(rollout, "max_parallel", 1) &&
                census.hosts_on_trial <= json_get_int(rollout, "hosts_at_once", 1),
            "rule 5: %s/%s is touched while another host has neither passed nor failed", own->site,
            own->host);
    check_canaries(world, own, &census);
    json_decref(census.sites);
    json_decref(census.sites_on_trial);
    json_decref(census.sites_judged);
    json_decref(census.sites_retried);
}

void trials_note_fix(struct world *world, const struct stored_step *step)
{
    check_room(world, step);
    const struct machine *host = host_of(world, step);
    json_t *audited = json_array();
    for (enum subject subject = 0; host && subject < SUBJECT_COUNT; subject++) {
        if (host->witness.pairs[subject].audit)
            json_array_append_new(audited, json_string(subject_names[subject]));
    }
    json_int_t ended_ms = json_get_int(json_object_get(world->trials, step->key), "ended_ms", 0);
    json_put(world->trials, step->key,
             json_pack("{sb sb ss sI so}", "open", true, "was_open", is_open(world, step), "fix_id",
                       json_get_text(step->body, "fix_id"), "ended_ms", ended_ms, "audited",
                       audited));
}

void trials_note_result(struct world *world, const struct fix_result *result)
{
    const char *key;
    json_t *trial;
    json_object_foreach(world->trials, key, trial) {
        if (!text_equal(json_get_text(trial, "fix_id"), result->id))
            continue;
        json_object_del(trial, "fix_id");
        if (result->outcome == FIX_NOT_STARTED)
            json_put_flag(trial, "open", json_get_flag(trial, "was_open"));
        else
            json_put_int(trial, "ended_ms", world->now_ms);
    }
}

/* `what` is the rollout's "checks" or "gates". */
static void check_proven(struct world *world, const struct stored_step *step, json_t *trial,
                         const char *what)
{
    const struct machine *host = host_of(world, step);
    json_t *names = json_object_get(stored_step_rollout(world, step), what);
    for (enum subject subject = 0; host && subject < SUBJECT_COUNT; subject++) {
        const char *name = subject_names[subject];
        if (json_list_has(names, name) && host->witness.pairs[subject].audit &&
            json_list_has(json_object_get(trial, "audited"), name))
            REQUIRE(world, host->proven_ms[subject] >= json_get_int(trial, "ended_ms", 0),
                    "rule 5: %s passes, though %s was not seen in sync after its last fix",
                    host->title, name);
    }
}

void trials_note_stored(struct world *world, const struct stored_step *step)
{
    json_t *trial = json_object_get(world->trials, step->key);
    if (!is_open(world, step))
        return;
    bool called_off = json_get_flag(stored_step_rollout(world, step), "aborted") ||
                      text_equal(json_get_text(step->body, "detail"), "the host was deleted");
    bool complete = stored_step_is(step, "complete");
    bool at_barrier = stored_step_is(step, "pending") && stored_step_phase(world, step) > 0;
    if (!called_off && (complete || at_barrier))
        check_proven(world, step, trial, "gates");
    if (!called_off && complete)
        check_proven(world, step, trial, "checks");
    if (called_off || complete || at_barrier || stored_step_is(step, "failed")) {
        json_put_flag(trial, "open", false);
        json_object_del(trial, "fix_id");
    }
}

int64_t trials_last_end_ms(const struct world *world, const struct stored_step *own)
{
    int64_t last_ms = 0;
    struct stored_step step;
    for (size_t at = 0; stored_step_next(world, &at, &step);) {
        if (text_equal(step.rollout, own->rollout) && text_equal(step.site, own->site) &&
            !text_equal(step.host, own->host))
            last_ms = max_ms(last_ms,
                             json_get_int(json_object_get(world->trials, step.key), "ended_ms", 0));
    }
    return last_ms;
}
