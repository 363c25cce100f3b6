#include "starlingx/services/usm_goal.h"

#include "starlingx/services/repository.h"

static const char *id_of(json_t *row)
{
    return json_get_text(row, "release_id");
}

static bool is_listed(json_t *entries, json_t *row)
{
    return json_list_find(entries, "id", id_of(row)) != NULL;
}

/* The lowest row of these entries that is later than `floor`, which may be NULL. */
static json_t *lowest_listed(json_t *rows, json_t *entries, json_t *floor)
{
    json_t *lowest = NULL;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *row = json_object_get(rows, json_get_text(json_array_get(entries, i), "id"));
        if (row && usm_is_later(row, floor) && (!lowest || usm_is_later(lowest, row)))
            lowest = row;
    }
    return lowest;
}

static json_t *highest_deployed_but(json_t *rows, json_t *entries)
{
    json_t *highest = NULL, *row;
    const char *id;
    json_object_foreach(rows, id, row) {
        if (usm_is_deployed(row) && usm_is_later(row, highest) && !is_listed(entries, row))
            highest = row;
    }
    return highest;
}

static json_t *goal_below(json_t *rows, json_t *remove, struct error *err)
{
    json_t *goal = highest_deployed_but(rows, remove), *lowest = lowest_listed(rows, remove, NULL);
    for (json_t *row = lowest; row; row = lowest_listed(rows, remove, row)) {
        if (json_get_flag(row, "unremovable")) {
            error_set(err, "%s is unremovable, and VIM has no way to force USM", id_of(row));
            return NULL;
        }
    }
    if (!goal)
        error_set(err, "USM has no earlier release than %s to go back to", id_of(lowest));
    else if (!usm_is_later(lowest, goal))
        error_set(err, "USM cannot remove %s while the later release %s stays", id_of(lowest),
                  id_of(goal));
    else
        return goal;
    return NULL;
}

/* A patch that a deployment passed over could never be added beneath its goal. */
static json_t *goal_above(json_t *rows, json_t *install, struct error *err)
{
    json_t *top = highest_deployed_but(rows, install), *goal = lowest_listed(rows, install, NULL);
    if (!usm_is_later(goal, top)) {
        error_set(err, "USM cannot add %s beneath the later release %s", id_of(goal), id_of(top));
        return NULL;
    }
    json_t *next;
    while ((next = lowest_listed(rows, install, goal)) &&
           json_list_has(json_object_get(next, "requires"), id_of(goal)))
        goal = next;
    return goal;
}

json_t *usm_goal_to_start(json_t *rows, json_t *plan, struct error *err)
{
    json_t *remove = json_object_get(plan, "remove");
    return json_array_size(remove) > 0 ? goal_below(rows, remove, err)
                                       : goal_above(rows, json_object_get(plan, "install"), err);
}

json_t *usm_goal_to_resume(json_t *rows, json_t *plan, struct error *err)
{
    json_t *goal = NULL, *row;
    const char *id;
    json_object_foreach(rows, id, row) {
        bool adds = text_equal(json_get_text(row, "state"), "deploying");
        if (!adds && !text_equal(json_get_text(row, "state"), "removing"))
            continue;
        if (!is_listed(json_object_get(plan, adds ? "install" : "remove"), row)) {
            error_set(err,
                      "it has an open deployment that %s %s, which the catalogue does not ask "
                      "for; end that there, or use --finalize if it is complete",
                      adds ? "adds" : "removes", id);
            return NULL;
        }
        if (adds && usm_is_later(row, goal))
            goal = row;
    }
    goal = goal ? goal : highest_deployed_but(rows, NULL);
    if (!goal)
        error_set(err, "USM has no earlier release to go back to");
    return goal;
}
