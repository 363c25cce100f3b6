#include "core/plan/planned_fleet.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* The planned spec if there is one, or NULL for a deletion; else the present one. */
static json_t *spec_of(json_t *planned, const char *name, json_t *present)
{
    json_t *spec = json_object_get(planned, name);
    return !spec ? present : json_is_null(spec) ? NULL : spec;
}

/* The key is subcloud/S/host/H. */
static void note_host(struct planned_fleet *fleet, const struct record *record)
{
    const char *start = strchr(record->key, '/') + 1;
    char *subcloud = xstrndup(start, strcspn(start, "/"));
    json_put(json_object_within(fleet->hosts, subcloud), strrchr(start, '/') + 1,
             json_incref(record->body));
    free(subcloud);
}

static void add_vars(struct planned_fleet *fleet)
{
    json_t *vars = json_object(), *body;
    const char *name;
    INDEX_FOREACH(const struct entry, entry, &fleet->present->vars)
        json_object_set(vars, entry->name, entry->body);
    json_object_foreach(fleet->specs[SECTION_VARS], name, body) {
        if (json_is_null(body))
            json_object_del(vars, name);
        else
            json_object_set(vars, name, body);
    }
    entries_fill(&fleet->vars, vars);
    json_decref(vars);
    fleet->values = fleet->present->values;
    fleet->values.vars = &fleet->vars;
}

static void add_check(struct planned_fleet *fleet, const char *name, json_t *spec)
{
    struct error err;
    struct planned_check *check = NEW(struct planned_check);
    *check = (struct planned_check){.name = xstrdup(name), .changes = true};
    if (json_is_object(spec)) {
        int rc = check_spec_decode(spec, &check->spec, &err);
        assert(rc == 0);
        check_spec_set_catalogue(&check->spec, &fleet->present->catalogues);
        check_spec_note_secret_paths(&check->spec, &fleet->present->secret_paths);
        check->shared = binding_new_shared(&check->spec, &fleet->values);
    }
    index_add(&fleet->checks, check);
}

/* A check that stays as it is shares what was worked out for it. */
static void borrow_check(struct planned_fleet *fleet, const struct check *present)
{
    struct planned_check *check = NEW(struct planned_check);
    *check = (struct planned_check){
        .name = present->name, .spec = present->spec, .shared = present->binder.shared};
    index_add(&fleet->checks, check);
}

struct planned_fleet *planned_fleet_new(const struct fleet *present, const struct batch *records)
{
    struct planned_fleet *fleet = NEW(struct planned_fleet);
    *fleet = (struct planned_fleet){.present = present, .records = records, .hosts = json_object()};
    for (size_t i = 0; i < SECTION_COUNT; i++)
        fleet->specs[i] = json_object();
    return fleet;
}

static void note_record(struct planned_fleet *fleet, const struct record *record)
{
    const char *name;
    int section = section_of_record(record->key, &name);
    bool is_host = section < 0 && text_starts_with(record->key, "subcloud/");
    if (section == SECTION_SUBCLOUDS)
        index_add(&fleet->subclouds, (struct record *)record);
    else if (section >= 0)
        json_put(fleet->specs[section], name, json_incref(record->body));
    else if (is_host)
        note_host(fleet, record);
    fleet->changes_targets |= is_host || section == SECTION_SUBCLOUDS ||
                              section == SECTION_GROUPS || section == SECTION_VARS;
}

bool planned_fleet_advance(struct planned_fleet *fleet)
{
    json_t *checks = fleet->specs[SECTION_CHECKS];
    size_t work = 0;
    for (; fleet->noted < fleet->records->count; work++) {
        if (work == FLEET_VISITS_PER_RUN)
            return false;
        note_record(fleet, &fleet->records->records[fleet->noted++]);
    }
    if (!fleet->values.vars) {
        add_vars(fleet);
        fleet->next_check = json_object_iter(checks);
    }
    for (; fleet->next_check;
         fleet->next_check = json_object_iter_next(checks, fleet->next_check)) {
        if (work >= FLEET_VISITS_PER_RUN)
            return false;
        json_t *spec = json_object_iter_value(fleet->next_check);
        add_check(fleet, json_object_iter_key(fleet->next_check), spec);
        work += record_visits(spec);
    }
    INDEX_FOREACH(const struct check, check, &fleet->present->checks) {
        if (!index_find(&fleet->checks, check->name))
            borrow_check(fleet, check);
    }
    return true;
}

void planned_fleet_free(struct planned_fleet *fleet)
{
    INDEX_FOREACH(struct planned_check, check, &fleet->checks) {
        if (check->changes) {
            check_spec_fini(&check->spec);
            binding_unref(check->shared);
            free(check->name);
        }
        free(check);
    }
    index_fini(&fleet->checks);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        json_decref(fleet->specs[i]);
    index_fini(&fleet->subclouds);
    json_decref(fleet->hosts);
    entries_fini(&fleet->vars);
    free(fleet);
}

struct binding *planned_check_bind(const struct planned_check *check,
                                   const struct target_info *target)
{
    return check->shared ? binding_ref(check->shared) : binding_new(&check->spec, target);
}

struct planned_walk {
    const struct planned_fleet *fleet;
    size_t next_present; /* The next subcloud: a present one, and after those a planned one. */
    size_t next_planned;

    /* The subcloud in hand. */
    const char *name;
    struct subcloud_spec spec;
    json_t *hosts; /* The records of the hosts that it would have, by name. */
    void *next_host;
    struct planned_target target;
};

struct planned_walk *planned_walk_new(const struct planned_fleet *fleet)
{
    struct planned_walk *walk = NEW(struct planned_walk);
    walk->fleet = fleet;
    walk->hosts = json_object();
    return walk;
}

void planned_walk_free(struct planned_walk *walk)
{
    json_decref(walk->spec.json);
    json_decref(walk->hosts);
    free(walk);
}

static const char *next_subcloud_name(struct planned_walk *walk)
{
    const struct index *present = &walk->fleet->present->subclouds;
    if (walk->next_present < present->count)
        return ((const struct subcloud *)index_at(present, walk->next_present++))->name;
    while (walk->next_planned < walk->fleet->subclouds.count) {
        const struct record *record = index_at(&walk->fleet->subclouds, walk->next_planned++);
        const char *name = strchr(record->key, '/') + 1;
        if (!index_find(present, name))
            return name;
    }
    return NULL;
}

static void list_hosts(struct planned_walk *walk, const struct subcloud *subcloud)
{
    for (size_t i = 0; subcloud && i < subcloud->hosts.count; i++) {
        const struct host *host = index_at(&subcloud->hosts, i);
        json_object_set(walk->hosts, host->name, host->spec.json);
    }
    const char *name;
    json_t *record;
    json_object_foreach(json_object_get(walk->fleet->hosts, walk->name), name, record) {
        if (json_is_null(record))
            json_object_del(walk->hosts, name);
        else
            json_object_set(walk->hosts, name, record);
    }
}

static void enter_subcloud(struct planned_walk *walk)
{
    const struct planned_fleet *fleet = walk->fleet;
    const struct subcloud *subcloud = index_find(&fleet->present->subclouds, walk->name);
    char *key = xasprintf(SUBCLOUD_KEY, walk->name);
    const struct record *planned = index_find(&fleet->subclouds, key);
    json_t *spec = planned ? planned->body : subcloud->spec.json;
    free(key);
    json_decref(walk->spec.json);
    walk->spec = subcloud_spec_decode(spec);
    json_object_clear(walk->hosts);
    if (spec)
        list_hosts(walk, subcloud);
    walk->next_host = json_object_iter(walk->hosts);
    walk->target = (struct planned_target){.spec = spec ? &walk->spec : NULL, .subcloud = subcloud};
}

static void describe_target(struct planned_walk *walk, const char *host, json_t *record)
{
    const struct planned_fleet *fleet = walk->fleet;
    struct planned_target *target = &walk->target;
    struct host_spec spec = host_spec_decode(record);
    json_t *group = spec_of(fleet->specs[SECTION_GROUPS], walk->spec.group,
                            fleet_declared(fleet->present, SECTION_GROUPS, walk->spec.group));

    target->info = target_info_of(walk->name, &walk->spec, host, &spec);
    target->info.group_vars = json_object_get(group, "vars");
    target->info.fleet = &fleet->values;
    target->host = host && target->subcloud ? index_find(&target->subcloud->hosts, host) : NULL;
    target->is_last = !walk->next_host;
    json_decref(spec.json);
}

const struct planned_target *planned_walk_next(struct planned_walk *walk)
{
    void *host = walk->next_host;
    if (host) {
        walk->next_host = json_object_iter_next(walk->hosts, host);
        describe_target(walk, json_object_iter_key(host), json_object_iter_value(host));
        return &walk->target;
    }
    walk->name = next_subcloud_name(walk);
    if (!walk->name)
        return NULL;
    enter_subcloud(walk);
    describe_target(walk, NULL, NULL);
    return &walk->target;
}
