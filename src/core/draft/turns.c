#include "core/draft/turns.h"

#include <stdlib.h>
#include <string.h>

#include "core/rollout/rollout_record.h"
#include "core/rollout/target.h"
#include "core/rollout/wave.h"

#define LATECOMER_RANK (INT64_C(1) << 40) /* Above the rank of any step of a draft. */

/* A lane, or one step. */
struct turn {
    struct lane *lane;
    struct step *step; /* NULL for a whole lane. */
    const char *name, *group;
    bool is_first, needs_fix;
    uint64_t hash, group_hash; /* 0 without waves. */
    size_t round;              /* How many of its group come before it. */
};

static uint64_t hash_of(const char *name)
{
    json_t *list = json_pack("[s]", name);
    uint64_t hash = json_hash(list);
    json_decref(list);
    return hash;
}

static bool target_goes_first(const struct selector *first, const struct target *target)
{
    if (!first || !target)
        return false;
    return target->host ? host_is_selected(target->host, first)
                        : subcloud_is_selected(target->subcloud, first);
}

static struct selector *first_selector(const struct rollout *rollout)
{
    struct selector *first = NULL;
    struct error ignored; /* It was checked when it was read. */
    return selector_parse(rollout->stored.policy.first, &first, &ignored) == 0 ? first : NULL;
}

static void add_step(const struct core *core, struct turn *turn, const struct step *step,
                     const struct selector *first)
{
    const struct target *target = step_target(core, step);
    turn->group = target ? target->subcloud->group->name : DEFAULT_GROUP;
    turn->is_first |= target_goes_first(first, target);
    turn->needs_fix |= step->state != STEP_SKIPPED;
}

static size_t list_turns(const struct core *core, const struct rollout *rollout,
                         const struct selector *first, struct turn *turns)
{
    size_t count = 0;
    INDEX_FOREACH(struct lane, lane, &rollout->lanes) {
        if (!waves_count_hosts(rollout))
            turns[count++] = (struct turn){.lane = lane, .name = lane->name};
        INDEX_FOREACH(struct step, step, &lane->steps) {
            if (waves_count_hosts(rollout))
                turns[count++] = (struct turn){.lane = lane, .step = step, .name = step->name};
            add_step(core, &turns[count - 1], step, first);
        }
    }
    return count;
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_turn(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    const int orders[] = {compare(b->is_first, a->is_first), compare(b->needs_fix, a->needs_fix),
                          compare(a->round, b->round), compare(a->group_hash, b->group_hash),
                          compare(a->hash, b->hash)};
    for (size_t i = 0; i < ARRAY_LEN(orders); i++) {
        if (orders[i] != 0)
            return orders[i];
    }
    return strcmp(a->name, b->name);
}

static void draw_from_groups(struct turn *turns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        turns[i].hash = hash_of(turns[i].name);
        turns[i].group_hash = hash_of(turns[i].group);
    }
    qsort(turns, count, sizeof(*turns), by_turn);
    for (size_t i = 1; i < count; i++) {
        const struct turn *last = &turns[i - 1];
        if (last->group_hash == turns[i].group_hash && last->is_first == turns[i].is_first &&
            last->needs_fix == turns[i].needs_fix)
            turns[i].round = last->round + 1;
    }
}

static void set_rank(struct step *step, int64_t rank)
{
    enum step_state foreseen = step->state;
    json_t *record = json_copy(step->stored.json);
    json_put_int(record, "rank", rank);
    rollout_put_step(step->lane->rollout, step->lane->name, step->name, record);
    step_set_state(step, foreseen);
    json_decref(record);
}

/* Each turn has two ranks, so that within a subcloud the hosts that `first` selects lead. */
static void rank_turn(const struct core *core, const struct turn *turn, int64_t place,
                      const struct selector *first)
{
    if (turn->step) {
        set_rank(turn->step, 2 * place);
        return;
    }
    INDEX_FOREACH(struct step, step, &turn->lane->steps)
        set_rank(step, 2 * place + !target_goes_first(first, step_target(core, step)));
}

void turns_assign(const struct core *core, struct rollout *rollout)
{
    const struct policy *policy = &rollout->stored.policy;
    if ((!policy->waves && !policy->first) || rollout->lanes.count == 0)
        return;
    const struct lane *lane = index_at(&rollout->lanes, 0);
    struct selector *first = first_selector(rollout);
    struct turn *turns = xcalloc(
        waves_count_hosts(rollout) ? lane->steps.count : rollout->lanes.count, sizeof(*turns));
    size_t count = list_turns(core, rollout, first, turns);
    if (policy->waves)
        draw_from_groups(turns, count);
    qsort(turns, count, sizeof(*turns), by_turn);
    for (size_t i = 0; i < count; i++)
        rank_turn(core, &turns[i], (int64_t)i + 1, first);
    free(turns);
    selector_free(first);
}

bool turns_have_first(const struct core *core, const struct rollout *rollout)
{
    struct selector *first = first_selector(rollout);
    bool found = false;
    for (size_t i = 0; !found && i < rollout->lanes.count; i++) {
        const struct lane *lane = index_at(&rollout->lanes, i);
        INDEX_FOREACH(const struct step, step, &lane->steps)
            found |=
                step->state != STEP_SKIPPED && target_goes_first(first, step_target(core, step));
    }
    selector_free(first);
    return found;
}

int64_t turn_of_latecomer(const struct rollout *rollout, const struct target *target)
{
    struct selector *first = first_selector(rollout);
    bool is_first = target_goes_first(first, target);
    selector_free(first);
    return is_first ? 0 : LATECOMER_RANK + (int64_t)(hash_of(target->subcloud->name) >> 32);
}
