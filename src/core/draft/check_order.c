#include "core/draft/check_order.h"

#include <stdlib.h>
#include <string.h>

static const struct check *check_at(const struct fleet *fleet, const json_t *names, size_t place)
{
    return index_find(&fleet->checks, json_string_value(json_array_get(names, place)));
}

/* Add to `needed` all that the check needs, however indirectly. */
static void gather_needs(const struct fleet *fleet, const struct check *check, json_t *needed)
{
    for (size_t i = 0; i < json_array_size(check->spec.needs); i++) {
        const struct check *other = check_at(fleet, check->spec.needs, i);
        if (!other || json_object_get(needed, other->name))
            continue;
        json_put_flag(needed, other->name, true);
        gather_needs(fleet, other, needed);
    }
}

static bool check_needs(const struct fleet *fleet, const struct check *check,
                        const struct check *other)
{
    if (!check->spec.needs)
        return false;
    json_t *needed = json_object();
    gather_needs(fleet, check, needed);
    bool needs = json_object_get(needed, other->name) != NULL;
    json_decref(needed);
    return needs;
}

/* Paths are compared as they were written, variables and all. */
static bool path_covers(const char *folder, const char *path)
{
    char *outer = path_tidy(folder), *inner = path_tidy(path);
    bool covers = text_starts_with(inner, outer) && strchr("/", inner[strlen(outer)]);
    free(outer);
    free(inner);
    return covers;
}

bool check_watches(const struct check *check, const struct check *other)
{
    const char *key = check->spec.kind->watch_key, *const *owned = other->spec.kind->owned_keys;
    const json_t *watched = key ? json_object_get(check->spec.json, key) : NULL;
    for (size_t i = 0; owned && i < json_array_size(watched); i++) {
        for (size_t j = 0; owned[j]; j++) {
            const char *path = json_get_text(other->spec.json, owned[j]);
            const char *file = json_string_value(json_array_get(watched, i));
            bool owns_folder = other->spec.kind->dictates_within != NULL;
            if (path && (path_covers(file, path) || (owns_folder && path_covers(path, file))))
                return true;
        }
    }
    return false;
}

bool check_may_follow(const struct check *check)
{
    const char *key = check->spec.kind->watch_key;
    return check->spec.needs || (key && json_object_get(check->spec.json, key));
}

/* What the operator has written in `needs` outweighs what follows from a path. */
bool check_follows(const struct fleet *fleet, const struct check *check, const struct check *other)
{
    return check_needs(fleet, check, other) ||
           (check_watches(check, other) && !check_needs(fleet, other, check));
}

struct ordering {
    const struct fleet *fleet;
    const json_t *names;
    bool *visited; /* For each name. */
    json_t *ordered;
};

static void place_after_forerunners(struct ordering *ordering, size_t place)
{
    if (ordering->visited[place])
        return;
    ordering->visited[place] = true;
    const struct check *check = check_at(ordering->fleet, ordering->names, place);
    size_t count = check_may_follow(check) ? json_array_size(ordering->names) : 0;
    for (size_t i = 0; i < count; i++) {
        if (!ordering->visited[i] &&
            check_follows(ordering->fleet, check, check_at(ordering->fleet, ordering->names, i)))
            place_after_forerunners(ordering, i);
    }
    json_array_append_new(ordering->ordered, json_string(check->name));
}

json_t *checks_in_order(const struct fleet *fleet, const json_t *names)
{
    size_t count = json_array_size(names);
    struct ordering ordering = {fleet, names, xcalloc(count, sizeof(bool)), json_array()};
    for (size_t i = 0; i < count; i++)
        place_after_forerunners(&ordering, i);
    free(ordering.visited);
    return ordering.ordered;
}
