#include "core/plan/clash.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define UNJOINED_HOST "HOST" /* Stands in for the hosts of a subcloud that has none yet. */

/* A check that dictates the state of something that another may dictate too. */
struct candidate {
    char *name;
    struct check_spec spec;
    struct binding *shared;  /* Unless its spec differs from host to host. */
    struct binding *binding; /* For the target in hand, if it applies to that. */
};

struct clash_search {
    const struct fleet *fleet;
    struct index candidates;
    json_t *subclouds; /* The planned specs, and null for those that would be deleted. */
    size_t next_subcloud;
    json_t *found; /* A sentence for each pair of names. */
};

/* What the spec dictates: its texts for the kind's `owned_keys`, tidied. */
static json_t *things_of(const struct check_kind *kind, json_t *spec)
{
    json_t *things = json_array();
    for (const char *const *key = kind->owned_keys; key && *key; key++) {
        char *tidy = path_tidy(json_get_text_or(spec, *key, ""));
        json_array_append_new(things, json_text(tidy));
        free(tidy);
    }
    return things;
}

/* Whether two texts may be equal once they are expanded. It goes by the text before the first
 * variable and after the last. */
static bool may_be_same(const char *a, const char *b)
{
    const char *a_variable = strstr(a, "${"), *b_variable = strstr(b, "${");
    if (!a_variable && !b_variable)
        return strcmp(a, b) == 0;
    size_t i = 0;
    while (a[i] && a[i] == b[i] && a + i != a_variable && b + i != b_variable)
        i++;
    if (a + i != a_variable && b + i != b_variable)
        return false;
    for (size_t j = strlen(a), k = strlen(b); j > 0 && k > 0; j--, k--) {
        if (a[j - 1] == '}' || b[k - 1] == '}' || a[j - 1] != b[k - 1])
            return a[j - 1] == '}' || b[k - 1] == '}';
    }
    return true;
}

/* The first of `things` that may be among `others`, or NULL. */
static const char *common_thing(json_t *things, json_t *others)
{
    for (size_t i = 0; i < json_array_size(things); i++) {
        const char *thing = json_string_value(json_array_get(things, i));
        for (size_t j = 0; j < json_array_size(others); j++) {
            if (may_be_same(thing, json_string_value(json_array_get(others, j))))
                return thing;
        }
    }
    return NULL;
}

static void add_candidate(struct clash_search *search, const char *name, json_t *json)
{
    struct error err;
    struct candidate *candidate = NEW(struct candidate);
    candidate->name = xstrdup(name);
    int rc = check_spec_decode(json, &candidate->spec, &err);
    assert(rc == 0);
    if (!binding_varies(&candidate->spec))
        candidate->shared = binding_new(&candidate->spec, NULL);
    index_add(&search->candidates, candidate);
}

/* Find the checks that may dictate the same thing as another. Most fleets have none, and then no
 * host is looked at. */
static void find_candidates(struct clash_search *search, json_t *checks)
{
    json_t *owners = json_array(), *check, *owner;
    const char *name;
    json_object_foreach(checks, name, check) {
        const struct check_kind *kind = check_kind_named(json_get_text(check, "kind"));
        if (kind && kind->owned_keys)
            json_array_append_new(owners, json_pack("[so]", name, things_of(kind, check)));
    }
    size_t i;
    json_array_foreach(owners, i, owner) {
        bool shares = false;
        for (size_t j = 0; !shares && j < json_array_size(owners); j++)
            shares = j != i && common_thing(json_array_get(owner, 1),
                                            json_array_get(json_array_get(owners, j), 1));
        name = json_string_value(json_array_get(owner, 0));
        if (shares)
            add_candidate(search, name, json_object_get(checks, name));
    }
    json_decref(owners);
}

struct clash_search *clash_search_new(const struct fleet *fleet, const struct batch *planned)
{
    struct clash_search *search = NEW(struct clash_search);
    *search =
        (struct clash_search){.fleet = fleet, .subclouds = json_object(), .found = json_object()};
    json_t *checks = json_object();
    INDEX_FOREACH(const struct check, check, &fleet->checks)
        json_object_set(checks, check->name, check->spec.json);
    for (size_t i = 0; i < planned->count; i++) {
        const struct record *record = &planned->records[i];
        const char *name = strchr(record->key, '/') + 1;
        if (text_starts_with(record->key, "check/"))
            json_put(checks, name, json_incref(record->body));
        else if (text_starts_with(record->key, "subcloud/"))
            json_put(search->subclouds, name, json_incref(record->body));
    }
    find_candidates(search, checks);
    json_decref(checks);
    return search;
}

static bool contradict(const struct binding *a, const struct binding *b)
{
    if (a->kind == b->kind)
        return a->kind->contradicts(a->spec, b->spec);
    return a->kind->contradicts(a->spec, NULL) && b->kind->contradicts(b->spec, NULL);
}

static void note_if_clashing(struct clash_search *search, const struct candidate *a,
                             const struct candidate *b, const char *where)
{
    if (!a->binding->spec || !b->binding->spec || !contradict(a->binding, b->binding))
        return;
    json_t *things = things_of(a->spec.kind, a->binding->spec),
           *others = things_of(b->spec.kind, b->binding->spec);
    const char *thing = common_thing(things, others);
    char *pair = xasprintf("%s %s", a->name, b->name);
    if (thing && !json_object_get(search->found, pair) &&
        json_object_size(search->found) < CLASHES_LISTED_MAX)
        json_put(search->found, pair,
                 json_sprintf(
                     "the checks %s and %s clash: both apply to %s, and they disagree about %s, "
                     "so one will always be out of sync; change one, or narrow its `select`",
                     a->name, b->name, where, thing));
    free(pair);
    json_decref(things);
    json_decref(others);
}

/* Returns how much work it was. */
static size_t visit_target(struct clash_search *search, enum access access,
                           const struct target_info *target, const char *where)
{
    size_t work = search->candidates.count;
    struct index applying = {0};
    INDEX_FOREACH(struct candidate, candidate, &search->candidates) {
        if (!check_spec_applies(&candidate->spec, access, target))
            continue;
        candidate->binding = candidate->shared ? binding_ref(candidate->shared)
                                               : binding_new(&candidate->spec, target);
        INDEX_FOREACH(const struct candidate, earlier, &applying)
            note_if_clashing(search, earlier, candidate, where);
        work += applying.count;
        index_add(&applying, candidate);
    }
    INDEX_FOREACH(struct candidate, candidate, &applying)
        binding_unref(candidate->binding);
    index_fini(&applying);
    return work;
}

/* `subcloud` is NULL for one that is only planned. */
static size_t visit_subcloud(struct clash_search *search, const char *name,
                             const struct subcloud *subcloud, json_t *json)
{
    if (json_is_null(json))
        return 1;
    struct subcloud_spec spec = subcloud_spec_decode(json);
    size_t work = 1, hosts = subcloud ? subcloud->hosts.count : 0;
    for (size_t i = 0; i < hosts || i == 0; i++) {
        const struct host *host = hosts ? index_at(&subcloud->hosts, i) : NULL;
        struct target_info info = fleet_target_info_as(name, &spec, host);
        char *where =
            host ? xasprintf("%s/%s", name, host->name) : xasprintf("any host that joins %s", name);
        info.host = host ? info.host : UNJOINED_HOST;
        work += visit_target(search, spec.access, &info, where);
        free(where);
    }
    json_decref(spec.json);
    return work;
}

/* With no host to go by, two checks are sure to meet if one has no selector, or both the same. */
static void compare_selectors(struct clash_search *search)
{
    INDEX_FOREACH(struct candidate, a, &search->candidates) {
        const char *select = json_get_text(a->spec.json, "select");
        INDEX_FOREACH(struct candidate, b, &search->candidates) {
            const char *other = json_get_text(b->spec.json, "select");
            if (b == a)
                break;
            a->binding = a->shared;
            b->binding = b->shared;
            if (a->shared && b->shared && (!select || !other || text_equal(select, other)))
                note_if_clashing(search, b, a,
                                 select || other ? "any host that is selected" : "every host");
        }
    }
}

json_t *clash_search_advance(struct clash_search *search)
{
    const struct index *subclouds = &search->fleet->subclouds;
    if (search->candidates.count == 0)
        return json_array();
    for (size_t work = 0;
         search->next_subcloud < subclouds->count || json_object_size(search->subclouds) > 0;) {
        if (work >= FLEET_VISITS_PER_RUN)
            return NULL;
        const struct subcloud *subcloud = search->next_subcloud < subclouds->count
                                              ? index_at(subclouds, search->next_subcloud++)
                                              : NULL;
        const char *name =
            subcloud ? subcloud->name : json_object_iter_key(json_object_iter(search->subclouds));
        json_t *planned = json_object_get(search->subclouds, name);
        work += visit_subcloud(search, name, subcloud,
                               subcloud && !planned ? subcloud->spec.json : planned);
        json_object_del(search->subclouds, name);
    }
    compare_selectors(search);
    json_t *sentences = json_array(), *sentence;
    const char *pair;
    json_object_foreach(search->found, pair, sentence)
        json_array_append(sentences, sentence);
    return sentences;
}

void clash_search_free(struct clash_search *search)
{
    if (!search)
        return;
    INDEX_FOREACH(struct candidate, candidate, &search->candidates) {
        check_spec_fini(&candidate->spec);
        binding_unref(candidate->shared);
        free(candidate->name);
        free(candidate);
    }
    index_fini(&search->candidates);
    json_decref(search->subclouds);
    json_decref(search->found);
    free(search);
}
