#include "cli/fleet/fleet_candidates.h"

#include <stdlib.h>
#include <string.h>

#include "cli/fleet/name_match.h"

/* What the checks of all candidates name. */
struct namings {
    struct naming *items;
    size_t count, capacity;
    json_t *by_place; /* Lists of indexes into `items`. The keys need not be UTF-8. */
};

static struct naming *naming_at(const struct namings *namings, const json_t *list, size_t i)
{
    return &namings->items[json_integer_value(json_array_get(list, i))];
}

static bool place_covers(const char *outer, const char *place)
{
    return text_starts_with(place, outer) && strchr("/", place[strlen(outer)]);
}

/* Note that the latest naming takes in what `path` leads to. */
static void add_match(struct namings *namings, const char *path)
{
    char *place = realpath(path, NULL);
    if (!place)
        return;
    if (!json_object_get(namings->by_place, place))
        json_object_set_new_nocheck(namings->by_place, place, json_array());
    json_array_append_new(json_object_get(namings->by_place, place),
                          json_integer((json_int_t)namings->count - 1));
    struct naming *naming = &namings->items[namings->count - 1];
    naming->is_wide |= place_covers(place, candidate_place(naming->owner));
    free(place);
}

static void add_naming(struct namings *namings, struct naming naming, const char *name)
{
    if (!name || !*name)
        return;
    if (namings->count == namings->capacity) {
        namings->capacity = 2 * namings->capacity + 16;
        namings->items = xreallocarray(namings->items, namings->capacity, sizeof(naming));
    }
    naming.is_wide = name_has_variable(name);
    namings->items[namings->count++] = naming;

    struct name_matches matches;
    name_matches_find(&matches, naming.owner->path, name);
    for (size_t i = 0; i < matches.found.gl_pathc; i++)
        add_match(namings, matches.found.gl_pathv[i]);
    name_matches_fini(&matches);
}

static void add_namings(struct namings *namings, const struct candidate *owner)
{
    static const char *const keys[] = {"source", "template"};
    json_t *checks = json_object_get(yaml_file_root(owner->file), "checks"), *check;
    const char *name;
    json_object_foreach(checks, name, check) {
        for (size_t i = 0; i < ARRAY_LEN(keys); i++)
            add_naming(namings, (struct naming){.owner = owner, .check = name, .key = keys[i]},
                       json_get_text(check, keys[i]));
    }
}

/* Of two namings, a fleet file's says more than an undecided file's, and a narrow one than a wide.
 */
static int weight_of(const struct naming *naming)
{
    if (!naming || naming->owner->role == ROLE_CONTENT)
        return 0;
    return naming->owner->role == ROLE_UNDECIDED ? 1 : naming->is_wide ? 2 : 3;
}

/* The weightiest naming of the candidate or of a folder on the way to it, or NULL. No file is
 * content on its own word. */
static const struct naming *find_naming(const struct namings *namings,
                                        const struct candidate *candidate)
{
    const struct naming *best = NULL;
    for (size_t i = 0; i < candidate->place_count; i++) {
        char *place = xstrdup(candidate->places[i]);
        for (char *end = strchr(place, '\0'); end; end = strrchr(place, '/')) {
            *end = '\0';
            const json_t *list = json_object_get(namings->by_place, place);
            for (size_t j = 0; j < json_array_size(list); j++) {
                const struct naming *naming = naming_at(namings, list, j);
                if (weight_of(naming) > weight_of(best) &&
                    !text_equal(candidate_place(naming->owner), candidate_place(candidate)))
                    best = naming;
            }
        }
        free(place);
    }
    return best;
}

/* Returns whether it has got a role. */
static bool decide(const struct namings *namings, struct candidate *candidate)
{
    const struct naming *naming = find_naming(namings, candidate);
    if (naming)
        candidate->named_by = *naming;
    if (naming && naming->owner->role == ROLE_UNDECIDED)
        return false;
    candidate->role = naming ? ROLE_CONTENT : ROLE_FLEET_FILE;
    return true;
}

static int refuse_circle(const struct candidate *candidate, struct error *err)
{
    error_invalid(err,
                  "%s: this names %s, but a check names this file too, so it is unclear which are "
                  "fleet files; move what is meant for hosts to a folder of its own",
                  candidate->named_by.key, candidate->path);
    return naming_blame(&candidate->named_by, err);
}

int candidates_decide(struct candidate *candidates, size_t count, struct error *err)
{
    struct namings namings = {.by_place = json_object()};
    for (size_t i = 0; i < count; i++) {
        if (candidates[i].file)
            add_namings(&namings, &candidates[i]);
    }
    for (bool advanced = true; advanced;) {
        advanced = false;
        for (size_t i = 0; i < count; i++)
            advanced |= candidates[i].role == ROLE_UNDECIDED && decide(&namings, &candidates[i]);
    }
    json_decref(namings.by_place);
    free(namings.items);

    for (size_t i = 0; i < count; i++) {
        if (candidates[i].role == ROLE_UNDECIDED)
            return refuse_circle(&candidates[i], err);
    }
    return 0;
}

int naming_blame(const struct naming *naming, struct error *err)
{
    error_within(err, naming->key);
    error_within(err, naming->check);
    error_within(err, "checks");
    return yaml_file_blame(naming->owner->file, err);
}
