/* Rule 5: how far a change may spread before it has proven itself. */
#include "rules/rules.h"

/* Sets of places in one rollout. A place is a subcloud, or a host if the rollout has only one. */
struct census {
    json_t *all;
    json_t *touched;   /* In the present round. */
    json_t *judged;    /* A step there has kept the present spec, or failed. */
    json_t *unproven;  /* A step there is on trial. */
    json_t *retried;   /* A step there waits to be tried again. */
    json_t *with_slot; /* These are always subclouds. */
    int64_t slots_here;
};

static const char *place_of(const struct noted_step *step)
{
    return noted_rollout_counts_sites(step->rollout) ? step->site : step->name;
}

static void add_if(json_t *set, const char *name, bool belongs)
{
    if (belongs)
        json_put_flag(set, name, true);
}

static void count_step(struct census *census, const struct noted_step *step,
                       const struct noted_step *own)
{
    const struct attempt *attempt = &step->attempt;
    const json_t *record = step->record;
    const char *place = place_of(step);
    bool has_slot = attempt->has_slot || step == own;
    bool is_current = json_get_int(record_trial(record), "generation", 0) ==
                      json_get_int(step->rollout->record, "generation", 0);
    bool counts = attempt->has_begun && record && !record_is(record, "skipped");
    add_if(census->all, place, true);
    add_if(census->touched, place, counts && attempt->round == step->rollout->round);
    add_if(census->judged, place,
           is_current && (record_is(record, "complete") || record_is_failure(record)));
    add_if(census->unproven, place, has_slot || record_is(record, "soaking"));
    add_if(census->retried, place,
           record_is(record, "pending") && json_get_flag(record, "touched") &&
               noted_rollout_phase(step->rollout, record) == 0);
    add_if(census->with_slot, step->site, has_slot);
    census->slots_here += has_slot && text_equal(step->site, own->site);
}

static int64_t size_of(const json_t *set)
{
    return (int64_t)json_object_size(set);
}

static void check_room(struct world *world, const struct noted_step *own,
                       const struct census *census)
{
    const json_t *record = own->rollout->record;
    REQUIRE(world,
            size_of(census->with_slot) <= json_get_int(record, "max_parallel", 1) &&
                census->slots_here <= json_get_int(record, "hosts_at_once", 1),
            "rule 5: %s is touched while another host has neither passed nor failed", own->name);
}

/* A retry takes back the verdict on a canary that the operator may have let pass. */
static void check_canaries(struct world *world, const struct noted_step *own,
                           const struct census *census)
{
    int64_t canaries = json_get_int(own->rollout->record, "canary", 0);
    json_t *touched = json_copy(census->judged);
    json_object_update(touched, census->unproven);
    if (!json_get_flag(own->record, "touched") && noted_rollout_counts_sites(own->rollout))
        json_object_update(touched, census->retried);
    REQUIRE(world,
            size_of(census->judged) >= canaries || size_of(touched) <= canaries ||
                (world->tally.retried && world->tally.resumed),
            "rule 5: %s is touched before the canaries have passed", own->name);
    json_decref(touched);
}

/* Until a host has kept the change, it reaches one wave, and one more for each time that an
 * operator has overruled that. */
static void check_first_wave(struct world *world, const struct noted_step *own,
                             const struct census *census, const json_t *waves)
{
    size_t limit =
        share_rounded_up(share_decode(json_array_get(waves, 0)), json_object_size(census->all));
    REQUIRE(world, own->rollout->has_kept || json_object_size(census->touched) < limit,
            "rule 5: the change goes beyond the first wave, to %s, though no host has kept it",
            own->name);
}

/* What a percentage comes to depends on when it is counted, so only counts are held to this. */
static void check_waves_are_full(struct world *world, const struct noted_step *own,
                                 const struct census *census, const json_t *waves)
{
    for (size_t i = 0; own->rollout->round == 0 && i < json_array_size(waves); i++) {
        int64_t limit = json_integer_value(json_array_get(waves, i));
        REQUIRE(world, size_of(census->touched) < limit || size_of(census->judged) >= limit,
                "rule 5: %s is touched before wave %zu has left its trial", own->name, i + 1);
    }
}

static int64_t trial_number(const struct noted_step *step, const char *key)
{
    return json_get_int(record_trial(step->record), key, 0);
}

static void check_waves_are_apart(struct world *world, const struct noted_step *own)
{
    EACH_NOTED_STEP(step, own->rollout)
    {
        bool is_earlier = trial_number(step, "generation") == trial_number(own, "generation") &&
                          trial_number(step, "wave") < trial_number(own, "wave");
        REQUIRE(world, !is_earlier || !record_is_on_trial(step->record),
                "rule 5: %s is touched while %s of the wave before is on trial", own->name,
                step->name);
    }
}

static void check_newcomer(struct world *world, const struct noted_step *own,
                           const struct census *census)
{
    const json_t *record = own->rollout->record, *waves = json_object_get(record, "waves");
    if (json_get_flag(record, "enforces"))
        coverage_note(world, noted_step_heals(own) ? SEEN_HEALING : SEEN_ENFORCED_FIX);
    if (json_array_size(waves) == 0 || json_get_flag(record, "proven"))
        return;
    if (trial_number(own, "wave") > 0)
        coverage_note(world, SEEN_LATER_WAVE);
    check_waves_are_apart(world, own);
    if (json_object_get(census->touched, place_of(own)) || own->attempt.is_retry ||
        (own->rollout->round > 0 && json_object_get(census->judged, place_of(own))))
        return;
    check_first_wave(world, own, census, waves);
    check_waves_are_full(world, own, census, waves);
}

void rules_check_waves(struct world *world, const struct noted_step *own)
{
    if (own->rollout->policy_changed)
        return;
    struct census census = {json_object(),
                            json_object(),
                            json_object(),
                            json_object(),
                            json_object(),
                            json_object(),
                            0};
    EACH_NOTED_STEP(step, own->rollout)
    count_step(&census, step, own);
    check_room(world, own, &census);
    check_canaries(world, own, &census);
    if (!own->attempt.has_begun)
        check_newcomer(world, own, &census);
    json_t *sets[] = {census.all,      census.touched, census.judged,
                      census.unproven, census.retried, census.with_slot};
    for (size_t i = 0; i < ARRAY_LEN(sets); i++)
        json_decref(sets[i]);
}
