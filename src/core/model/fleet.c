#include "core/model/fleet.h"

#include "core/model/host_spelling.h"

#define SUBCLOUD_TARGET_KEY "*"

const char *const availability_names[] = {"available", "degraded", "failed", "offline", NULL};

static void *find_or_suggest(const struct index *index, const char *what, const char *name,
                             struct error *err)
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

const struct group *fleet_group(const struct fleet *fleet, const char *name, struct error *err)
{
    return find_or_suggest(&fleet->groups, "group", name, err);
}

const struct check *fleet_check(const struct fleet *fleet, const char *name, struct error *err)
{
    return find_or_suggest(&fleet->checks, "check", name, err);
}

const struct subcloud *fleet_subcloud(const struct fleet *fleet, const char *name,
                                      struct error *err)
{
    return find_or_suggest(&fleet->subclouds, "subcloud", name, err);
}

const struct host *fleet_host(const struct fleet *fleet, const char *subcloud, const char *name,
                              struct error *err)
{
    const struct subcloud *owner = fleet_subcloud(fleet, subcloud, err);
    if (!owner)
        return NULL;
    struct host *host;
    if (host_spelling_find(owner, name, &host, err) == 0 &&
        (host || (host = find_or_suggest(&owner->hosts, "host", name, err))))
        return host;
    err->kind = ERROR_NOT_FOUND;
    error_prefix(err, "subcloud %s", subcloud);
    return NULL;
}

const struct entry *fleet_entry(const struct index *entries, const char *what, const char *name,
                                struct error *err)
{
    return find_or_suggest(entries, what, name, err);
}

json_t *fleet_declared(const struct fleet *fleet, enum section section, const char *name)
{
    if (section == SECTION_CHECKS) {
        const struct check *check = index_find(&fleet->checks, name);
        return check && check->declared ? check->spec.json : NULL;
    }
    if (section == SECTION_GROUPS) {
        const struct group *group = index_find(&fleet->groups, name);
        return group && group->declared ? group->spec.json : NULL;
    }
    if (section == SECTION_SUBCLOUDS) {
        const struct subcloud *subcloud = index_find(&fleet->subclouds, name);
        return subcloud ? subcloud->spec.json : NULL;
    }
    const struct entry *entry =
        index_find(section == SECTION_VARS ? &fleet->vars : &fleet->policies, name);
    return entry ? entry->body : NULL;
}

struct target_info target_info_of(const char *subcloud, const struct subcloud_spec *spec,
                                  const char *host, const struct host_spec *host_spec)
{
    return (struct target_info){
        .subcloud = subcloud,
        .group = spec->group,
        .host = host,
        .address = host_spec->address ? host_spec->address : spec->address,
        .subcloud_labels = spec->labels,
        .host_labels = host_spec->labels,
        .host_aliases = host_spec->aliases,
        .subcloud_vars = spec->vars,
        .host_vars = host_spec->vars,
    };
}

struct target_info fleet_target_info(const struct subcloud *subcloud, const struct host *host)
{
    struct target_info info =
        target_info_of(subcloud->name, &subcloud->spec, host ? host->name : NULL,
                       host ? &host->spec : &(struct host_spec){0});
    info.group_vars = subcloud->group->spec.vars;
    info.fleet = subcloud->group->fleet;
    return info;
}

bool host_is_exported(const struct host *host)
{
    return !host->spec.key || host->spec.address || host->spec.labels || host->spec.vars;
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
    struct target_info info = fleet_target_info(host->subcloud, host);
    return selector_matches(selector, &info);
}

bool subcloud_is_selected(const struct subcloud *subcloud, const struct selector *selector)
{
    if (!selector)
        return true;
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (host_is_selected(host, selector))
            return true;
    }
    struct target_info info = fleet_target_info(subcloud, NULL);
    return subcloud->hosts.count == 0 && selector_matches(selector, &info);
}

bool fleet_selects_any(const struct fleet *fleet, const struct selector *selector)
{
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        if (subcloud_is_selected(subcloud, selector))
            return true;
    }
    return false;
}

bool subcloud_has_joined_hosts(const struct subcloud *subcloud)
{
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (host->spec.key)
            return true;
    }
    return false;
}

json_t *fleet_records_naming_files(const struct fleet *fleet)
{
    json_t *records = json_array();
    INDEX_FOREACH(struct check, check, &fleet->checks)
        json_array_append(records, check->spec.json);
    INDEX_FOREACH(struct entry, catalogue, &fleet->catalogues)
        json_array_append(records, catalogue->body);
    return records;
}

bool record_may_name_file(const char *key)
{
    return text_starts_with(key, "check/") || text_starts_with(key, "catalogue/");
}

const char *const entry_record_names[] = {"user",      "secret",      "join-token",  "catalogue",
                                          "note",      "authority",   "suppression", "policy",
                                          "fleet-var", "secret-path", NULL};

struct index *fleet_entries(struct fleet *fleet, const char *record_name)
{
    struct index *const entries[] = {&fleet->users,        &fleet->secrets,  &fleet->join_tokens,
                                     &fleet->catalogues,   &fleet->notes,    &fleet->authorities,
                                     &fleet->suppressions, &fleet->policies, &fleet->vars,
                                     &fleet->secret_paths};
    return entries[text_find(entry_record_names, record_name)];
}

bool subcloud_is_polled(const struct subcloud *subcloud)
{
    return access_is_polled(subcloud->spec.access);
}

json_t *subcloud_poll_details(const struct subcloud *subcloud)
{
    return subcloud->poll ? subcloud->poll->details : NULL;
}

const char *subcloud_poll_error(const struct subcloud *subcloud)
{
    return subcloud->poll ? subcloud->poll->error : NULL;
}

/* Comparing hashes leaks nothing by its timing: a guess cannot be steered towards one. */
const struct entry *user_authenticate(const struct fleet *fleet, const char *token_sha256)
{
    const char *name = json_get_text(fleet->user_names, token_sha256);
    return name ? index_find(&fleet->users, name) : NULL;
}

bool audit_is_possible(const struct audit *audit)
{
    return audit->subcloud->spec.management != MANAGEMENT_UNMANAGED &&
           !binding_error(audit->binding) &&
           (audit->host ? audit->host->health.reachable : audit->subcloud->health.online);
}

const char *target_key(const struct target *target)
{
    return target->host ? target->host->name : SUBCLOUD_TARGET_KEY;
}

bool target_key_is_host(const char *key)
{
    return !text_equal(key, SUBCLOUD_TARGET_KEY);
}

const struct target *audit_target(const struct audit *audit)
{
    return audit->host ? &audit->host->target : &audit->subcloud->target;
}

/* Few checks have any, and the others' bindings need not be unpacked. */
const char *audit_credentials(const struct audit *audit)
{
    return json_object_get(audit->check->spec.json, "credentials")
               ? json_get_text(binding_spec(audit->binding), "credentials")
               : NULL;
}
