/* Questions about the fleet. */
#include "core/fleet.h"

#include <stdlib.h>

#include "core/host_spelling.h"

static void *find(const struct index *index, const char *what, const char *name, struct error *err)
{
    void *item = index_find(index, name);
    const char *near = item ? NULL : index_guess(index, name);
    if (near)
        error_as(err, ERROR_NOT_FOUND, "there is no %s \"%s\"; did you mean \"%s\"?", what, name,
                 near);
    else if (!item)
        error_as(err, ERROR_NOT_FOUND, "there is no %s \"%s\"", what, name);
    return item;
}

struct group *fleet_group(const struct fleet *fleet, const char *name, struct error *err)
{
    return find(&fleet->groups, "group", name, err);
}

struct check *fleet_check(const struct fleet *fleet, const char *name, struct error *err)
{
    return find(&fleet->checks, "check", name, err);
}

struct subcloud *fleet_subcloud(const struct fleet *fleet, const char *name, struct error *err)
{
    return find(&fleet->subclouds, "subcloud", name, err);
}

struct host *fleet_host(const struct fleet *fleet, const char *subcloud, const char *name,
                        struct error *err)
{
    const struct subcloud *site = fleet_subcloud(fleet, subcloud, err);
    if (!site)
        return NULL;
    struct host *host;
    if (host_spelling_find(site, name, &host, err) == 0 &&
        (host || (host = find(&site->hosts, "host", name, err))))
        return host;
    err->kind = ERROR_NOT_FOUND;
    error_prefix(err, "subcloud %s", subcloud);
    return NULL;
}

struct entry *fleet_entry(const struct index *entries, const char *what, const char *name,
                          struct error *err)
{
    return find(entries, what, name, err);
}

struct target fleet_target_as(const char *name, const struct subcloud_spec *spec,
                              const struct host *host)
{
    return (struct target){
        .subcloud = name,
        .group = spec->group,
        .host = host ? host->name : NULL,
        .address = host && host->spec.address ? host->spec.address : spec->address,
        .subcloud_labels = spec->labels,
        .host_labels = host ? host->spec.labels : NULL,
        .host_aliases = host ? host->spec.aliases : NULL,
    };
}

struct target fleet_target(const struct subcloud *subcloud, const struct host *host)
{
    return fleet_target_as(subcloud->name, &subcloud->spec, host);
}

char *entity_named(const char *subcloud, const char *host)
{
    return host ? xasprintf("subcloud=%s.host=%s", subcloud, host)
                : xasprintf("subcloud=%s", subcloud);
}

char *fleet_entity(const struct subcloud *subcloud, const struct host *host)
{
    return entity_named(subcloud->name, host ? host->name : NULL);
}

bool host_is_selected(const struct host *host, const struct selector *selector)
{
    struct target target = fleet_target(host->subcloud, host);
    return selector_matches(selector, &target);
}

bool subcloud_is_selected(const struct subcloud *subcloud, const struct selector *selector)
{
    if (!selector)
        return true;
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (host_is_selected(host, selector))
            return true;
    }
    struct target target = fleet_target(subcloud, NULL);
    return subcloud->hosts.count == 0 && selector_matches(selector, &target);
}

bool subcloud_has_joined_hosts(const struct subcloud *subcloud)
{
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (host->spec.key)
            return true;
    }
    return false;
}

json_t *fleet_pinning_records(const struct fleet *fleet)
{
    json_t *records = json_array();
    INDEX_FOREACH(struct check, check, &fleet->checks)
        json_array_append(records, check->spec.json);
    INDEX_FOREACH(struct entry, catalogue, &fleet->catalogues)
        json_array_append(records, catalogue->body);
    return records;
}

bool fleet_record_may_pin(const char *key)
{
    return text_starts_with(key, "check/") || text_starts_with(key, "catalogue/");
}

const char *const entry_record_names[] = {"user", "secret",    "join-token",  "catalogue",
                                          "note", "authority", "suppression", NULL};

struct index *fleet_entries(struct fleet *fleet, const char *record_name)
{
    struct index *const entries[] = {&fleet->users,       &fleet->secrets, &fleet->join_tokens,
                                     &fleet->catalogues,  &fleet->notes,   &fleet->authorities,
                                     &fleet->suppressions};
    return entries[text_find(entry_record_names, record_name)];
}

struct entry *entry_new(const char *name, json_t *body)
{
    struct entry *entry = NEW(struct entry);
    *entry = (struct entry){.name = xstrdup(name), .body = body};
    return entry;
}

void entry_free(struct entry *entry)
{
    json_decref(entry->body);
    free(entry->name);
    free(entry);
}

void entries_fini(struct index *entries)
{
    INDEX_FOREACH(struct entry, entry, entries)
        entry_free(entry);
    index_fini(entries);
}
