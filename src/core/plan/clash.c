#include "core/plan/clash.h"

#include <stdlib.h>

#include "core/spec/owned.h"

#define UNJOINED_HOST "HOST" /* Stands in for the hosts of a subcloud that has none yet. */

/* A check that dictates the state of something that another may dictate too. */
struct candidate {
    const char *name;
    const struct planned_check *check;
    json_t *things;          /* As they were written. */
    struct binding *binding; /* For the target in hand, if it applies to that. */
};

struct clash_search {
    const struct planned_fleet *fleet;
    struct index candidates;
    json_t *found; /* A sentence for each pair of names. */
    bool refused;
    struct error refusal;
};

static void candidate_free(struct candidate *candidate)
{
    json_decref(candidate->things);
    free(candidate);
}

static bool may_cover_any(const struct candidate *candidate, const struct candidate *other)
{
    for (size_t i = 0; i < json_array_size(other->things); i++) {
        if (owned_may_cover(candidate->check->spec.kind, candidate->things,
                            json_string_value(json_array_get(other->things, i))))
            return true;
    }
    return false;
}

static bool may_meet_another(const struct index *owners, const struct candidate *candidate)
{
    INDEX_FOREACH(const struct candidate, other, owners) {
        if (other != candidate &&
            (may_cover_any(candidate, other) ||
             (other->check->spec.kind->dictates_within && may_cover_any(other, candidate))))
            return true;
    }
    return false;
}

static struct index list_owners(const struct planned_fleet *fleet)
{
    struct index owners = {0};
    INDEX_FOREACH(const struct planned_check, check, &fleet->checks) {
        if (!check->spec.kind || !check->spec.kind->owned_keys)
            continue;
        struct candidate *candidate = NEW(struct candidate);
        *candidate = (struct candidate){.name = check->name,
                                        .check = check,
                                        .things = owned_things(check->spec.kind, check->spec.json)};
        index_add(&owners, candidate);
    }
    return owners;
}

struct clash_search *clash_search_new(const struct planned_fleet *fleet)
{
    struct index owners = list_owners(fleet), candidates = {0};
    INDEX_FOREACH(struct candidate, owner, &owners) {
        if (may_meet_another(&owners, owner))
            index_add(&candidates, owner);
    }
    INDEX_FOREACH(struct candidate, owner, &owners) {
        if (!index_find(&candidates, owner->name))
            candidate_free(owner);
    }
    index_fini(&owners);
    if (candidates.count == 0)
        return NULL;

    struct clash_search *search = NEW(struct clash_search);
    *search =
        (struct clash_search){.fleet = fleet, .candidates = candidates, .found = json_object()};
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

static bool is_strict(const struct candidate *a, const struct candidate *b)
{
    return check_spec_strict_key(&a->check->spec) || check_spec_strict_key(&b->check->spec);
}

/* A label or a join can bring a clash about. That must not block every later apply. */
static bool clashes_already(const struct candidate *a, const struct candidate *b,
                            const struct host *host)
{
    if (a->check->changes || b->check->changes)
        return false;
    if (!host)
        return true;
    const struct audit *one = index_find(&host->target.audits, a->name);
    const struct audit *other = index_find(&host->target.audits, b->name);
    char *dispute = one && other && binding_spec(one->binding) && binding_spec(other->binding)
                        ? find_dispute(one->binding, other->binding)
                        : NULL;
    bool clashes = dispute != NULL;
    free(dispute);
    return clashes;
}

/* The error points at a check that the file changes, and if it can at the one with the new key. */
static void refuse(struct clash_search *search, const struct candidate *a,
                   const struct candidate *b, const char *sentence)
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

static void note_if_clashing(struct clash_search *search, const struct candidate *a,
                             const struct candidate *b, const char *where, const struct host *host)
{
    char *thing = binding_spec(a->binding) && binding_spec(b->binding) && !search->refused
                      ? find_dispute(a->binding, b->binding)
                      : NULL;
    if (!thing)
        return;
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
}

size_t clash_search_visit(struct clash_search *search, const struct planned_target *target)
{
    struct target_info info = target->info;
    if (!target->spec || (!info.host && !target->is_last))
        return 0;
    char *where = info.host ? xasprintf("%s/%s", info.subcloud, info.host)
                            : xasprintf("any host that joins %s", info.subcloud);
    info.host = info.host ? info.host : UNJOINED_HOST;

    size_t work = search->candidates.count;
    struct index applying = {0};
    INDEX_FOREACH(struct candidate, candidate, &search->candidates) {
        if (!check_spec_applies(&candidate->check->spec, target->spec->access, &info))
            continue;
        candidate->binding = planned_check_bind(candidate->check, &info);
        INDEX_FOREACH(const struct candidate, earlier, &applying)
            note_if_clashing(search, earlier, candidate, where, target->host);
        work += check_spec_visits(&candidate->check->spec) + applying.count;
        index_add(&applying, candidate);
    }
    INDEX_FOREACH(struct candidate, candidate, &applying)
        binding_unref(candidate->binding);
    index_fini(&applying);
    free(where);
    return work;
}

/* With no host to go by, two checks are sure to meet if one has no selector, or both the same. */
static void compare_selectors(struct clash_search *search, const struct candidate *a,
                              const struct candidate *b)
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
    INDEX_FOREACH(struct candidate, candidate, &search->candidates) {
        candidate->binding = planned_check_bind(candidate->check, &any_host);
        INDEX_FOREACH(const struct candidate, earlier, &search->candidates) {
            if (earlier == candidate)
                break;
            compare_selectors(search, earlier, candidate);
        }
    }
    INDEX_FOREACH(struct candidate, candidate, &search->candidates)
        binding_unref(candidate->binding);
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
    if (!search)
        return;
    INDEX_FOREACH(struct candidate, candidate, &search->candidates)
        candidate_free(candidate);
    index_fini(&search->candidates);
    json_decref(search->found);
    free(search);
}
