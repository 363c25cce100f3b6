#include "core/plan/clash.h"

#include <stdlib.h>

#include "core/plan/overlap.h"
#include "core/spec/owned.h"

#define UNJOINED_HOST "HOST" /* Stands in for the hosts of a subcloud that has none yet. */

struct clash_search {
    const struct planned_fleet *fleet;
    struct overlaps overlaps;
    struct index paired; /* The owners that may clash with another. */
    json_t *found;       /* A sentence for each pair of names. */
    bool refused;
    struct error refusal;
};

struct clash_search *clash_search_new(const struct planned_fleet *fleet)
{
    struct clash_search *search = NEW(struct clash_search);
    *search = (struct clash_search){.fleet = fleet, .found = json_object()};
    overlaps_init(&search->overlaps, fleet);
    return search;
}

static bool contradict(const struct binding *a, const struct binding *b)
{
    if (binding_kind(a) == binding_kind(b))
        return binding_kind(a)->contradicts(binding_spec(a), binding_spec(b));
    return binding_kind(a)->contradicts(binding_spec(a), NULL) &&
           binding_kind(b)->contradicts(binding_spec(b), NULL);
}

static bool dictates_within(const struct binding *folder, const char *own, const char *path)
{
    return binding_kind(folder)->dictates_within && owned_may_contain(own, path) &&
           binding_kind(folder)->dictates_within(binding_spec(folder), path);
}

/* The first thing that the two bindings disagree about, to be freed; or NULL. */
static char *find_dispute(const struct binding *a, const struct binding *b)
{
    json_t *things = owned_things(binding_kind(a), binding_spec(a)),
           *others = owned_things(binding_kind(b), binding_spec(b));
    const char *dispute = NULL;
    for (size_t i = 0; !dispute && i < json_array_size(things); i++) {
        const char *thing = json_string_value(json_array_get(things, i));
        for (size_t j = 0; !dispute && j < json_array_size(others); j++) {
            const char *other = json_string_value(json_array_get(others, j));
            if (text_equal(thing, other) ? contradict(a, b) : dictates_within(b, other, thing))
                dispute = thing;
            else if (dictates_within(a, thing, other))
                dispute = other;
        }
    }
    char *copy = xstrdup(dispute);
    json_decref(things);
    json_decref(others);
    return copy;
}

static bool disagree(const struct binding *a, const struct binding *b)
{
    char *dispute = binding_spec(a) && binding_spec(b) ? find_dispute(a, b) : NULL;
    bool any = dispute != NULL;
    free(dispute);
    return any;
}

/* Two checks that are the same for every host need be compared only once. */
static bool may_clash(const struct owner *a, const struct owner *b)
{
    return !a->check->shared || !b->check->shared || disagree(a->check->shared, b->check->shared);
}

bool clash_search_pair_up(struct clash_search *search)
{
    for (size_t work = 0; work < FLEET_VISITS_PER_RUN; work++) {
        struct owner *a, *b;
        if (!overlaps_next(&search->overlaps, &a, &b))
            return true;
        if (a && may_clash(a, b)) {
            index_set(&b->earlier, a, true);
            index_set(&search->paired, a, true);
            index_set(&search->paired, b, true);
        }
    }
    return false;
}

bool clash_search_has_pairs(const struct clash_search *search)
{
    return search->paired.count > 0;
}

static bool is_strict(const struct owner *a, const struct owner *b)
{
    return check_spec_strict_key(&a->check->spec) || check_spec_strict_key(&b->check->spec);
}

/* A label or a join can bring a clash about. That must not block every later apply. */
static bool clashes_already(const struct owner *a, const struct owner *b, const struct host *host)
{
    if (a->check->changes || b->check->changes)
        return false;
    if (!host)
        return true;
    const struct audit *one = index_find(&host->target.audits, a->name);
    const struct audit *other = index_find(&host->target.audits, b->name);
    return one && other && disagree(one->binding, other->binding);
}

/* The error points at a check that the file changes, and if it can at the one with the new key. */
static void refuse(struct clash_search *search, const struct owner *a, const struct owner *b,
                   const char *sentence)
{
    bool blames_a =
        !b->check->changes || (a->check->changes && !check_spec_strict_key(&b->check->spec));
    const struct planned_check *check = blames_a ? a->check : b->check;
    const char *key = check_spec_strict_key(&check->spec);
    error_invalid(&search->refusal, "%s", sentence);
    error_within(&search->refusal, key ? key : check->spec.kind->owned_keys[0]);
    section_blame_entry(SECTION_CHECKS, check->name, &search->refusal);
    search->refused = true;
}

/* Returns whether no other host can tell anything new about the pair. */
static bool note_if_clashing(struct clash_search *search, const struct owner *a,
                             const struct owner *b, const char *where, const struct host *host)
{
    if (search->refused ||
        (!is_strict(a, b) && json_object_size(search->found) >= APPLY_WARNINGS_MAX))
        return true;
    char *thing = binding_spec(a->binding) && binding_spec(b->binding)
                      ? find_dispute(a->binding, b->binding)
                      : NULL;
    if (!thing)
        return false;
    char *pair = xasprintf("%s %s", a->name, b->name);
    json_t *sentence =
        json_sprintf("the checks %s and %s clash: both apply to %s, and they disagree about %s, "
                     "so one will always be out of sync; change one, or narrow its `select`",
                     a->name, b->name, where, thing);
    if (is_strict(a, b) && !clashes_already(a, b, host))
        refuse(search, a, b, json_string_value(sentence));
    else if (!json_object_get(search->found, pair) &&
             json_object_size(search->found) < APPLY_WARNINGS_MAX)
        json_object_set(search->found, pair, sentence);
    json_decref(sentence);
    free(pair);
    free(thing);
    return !is_strict(a, b);
}

/* Compare the owner with the earlier ones that apply too. Returns how much work it was. */
static size_t compare_with_earlier(struct clash_search *search, struct owner *owner,
                                   const char *where, const struct host *host)
{
    size_t work = owner->earlier.count;
    for (size_t i = 0; i < owner->earlier.count;) {
        const struct owner *earlier = index_at(&owner->earlier, i);
        if (earlier->binding && note_if_clashing(search, earlier, owner, where, host))
            index_remove(&owner->earlier, earlier);
        else
            i++;
    }
    return work;
}

static void unbind_all(struct clash_search *search)
{
    INDEX_FOREACH(struct owner, owner, &search->paired) {
        binding_unref(owner->binding);
        owner->binding = NULL;
    }
}

size_t clash_search_visit(struct clash_search *search, const struct planned_target *target)
{
    struct target_info info = target->info;
    if (!target->spec || (!info.host && !target->is_last))
        return 0;
    char *where = info.host ? xasprintf("%s/%s", info.subcloud, info.host)
                            : xasprintf("any host that joins %s", info.subcloud);
    info.host = info.host ? info.host : UNJOINED_HOST;

    size_t work = search->paired.count;
    INDEX_FOREACH(struct owner, owner, &search->paired) {
        if (!check_spec_applies(&owner->check->spec, target->spec->access, &info))
            continue;
        owner->binding = planned_check_bind(owner->check, &info);
        work += check_spec_visits(&owner->check->spec) +
                compare_with_earlier(search, owner, where, target->host);
    }
    unbind_all(search);
    free(where);
    return work;
}

/* With no host to go by, two checks are sure to meet if one has no selector, or both the same. */
static void compare_selectors(struct clash_search *search, const struct owner *a,
                              const struct owner *b)
{
    const char *select = json_get_text(a->check->spec.json, "select");
    const char *other = json_get_text(b->check->spec.json, "select");
    bool is_comparable = (a->check->shared && b->check->shared) || is_strict(a, b);
    if (is_comparable && (!select || !other || text_equal(select, other)))
        note_if_clashing(search, a, b, select || other ? "any host that is selected" : "every host",
                         NULL);
}

static void visit_future_hosts(struct clash_search *search)
{
    const struct target_info any_host = {.fleet = &search->fleet->values, .is_generic = true};
    INDEX_FOREACH(struct owner, owner, &search->paired) {
        owner->binding = planned_check_bind(owner->check, &any_host);
        INDEX_FOREACH(const struct owner, earlier, &owner->earlier)
            compare_selectors(search, earlier, owner);
    }
    unbind_all(search);
}

int clash_search_conclude(struct clash_search *search, json_t *warnings, struct error *err)
{
    visit_future_hosts(search);
    if (search->refused) {
        *err = search->refusal;
        return -1;
    }
    const char *pair;
    json_t *sentence;
    json_object_foreach(search->found, pair, sentence)
        json_array_append(warnings, sentence);
    return 0;
}

void clash_search_free(struct clash_search *search)
{
    index_fini(&search->paired);
    overlaps_fini(&search->overlaps);
    json_decref(search->found);
    free(search);
}
