#include "core/plan/review.h"

#include <stdlib.h>

#include "core/plan/clash.h"
#include "core/plan/impact.h"
#include "core/plan/var_use.h"
#include "core/record/change.h"

struct review {
    struct planned_fleet *fleet;
    bool foresees;

    /* NULL until the fleet is whole. */
    struct planned_walk *walk;
    struct clash_search *clashes;

    /* Each is NULL if it has nothing to look for. */
    struct var_use *variables;
    struct impact *impact;
};

struct review *review_new(const struct fleet *fleet, const struct batch *records, bool foresees)
{
    struct review *review = NEW(struct review);
    review->fleet = planned_fleet_new(fleet, records);
    review->foresees = foresees;
    return review;
}

/* Returns whether the walk can begin. */
static bool prepare(struct review *review)
{
    if (review->walk)
        return clash_search_pair_up(review->clashes);
    if (!planned_fleet_advance(review->fleet))
        return false;
    review->walk = planned_walk_new(review->fleet);
    review->clashes = clash_search_new(review->fleet);
    review->variables = var_use_new(review->fleet);
    review->impact = review->foresees ? impact_new(review->fleet) : NULL;
    return clash_search_pair_up(review->clashes);
}

/* Returns whether the walk has ended. */
static bool visit_slice(struct review *review, struct instant now)
{
    bool may_clash = clash_search_has_pairs(review->clashes);
    if (!may_clash && !review->variables && !review->impact)
        return true;
    for (size_t work = 0; work < FLEET_VISITS_PER_RUN; work++) {
        const struct planned_target *target = planned_walk_next(review->walk);
        if (!target)
            return true;
        work += may_clash ? clash_search_visit(review->clashes, target) : 0;
        work += review->variables ? var_use_visit(review->variables, target) : 0;
        work += review->impact ? impact_visit(review->impact, target, now) : 0;
    }
    return false;
}

int review_advance(struct review *review, struct instant now, json_t *report, struct error *err)
{
    if (!prepare(review) || !visit_slice(review, now))
        return PLAN_UNFINISHED;

    json_put(report, "lacking", json_array());
    if (review->variables && var_use_conclude(review->variables, report, err) < 0)
        return -1;
    if (clash_search_conclude(review->clashes, json_object_get(report, "warnings"), err) < 0)
        return -1;
    if (review->impact)
        json_put(report, "reach", impact_summarise(review->impact));
    return 0;
}

void review_free(struct review *review)
{
    if (review->walk) {
        clash_search_free(review->clashes);
        var_use_free(review->variables);
        impact_free(review->impact);
        planned_walk_free(review->walk);
    }
    planned_fleet_free(review->fleet);
    free(review);
}
