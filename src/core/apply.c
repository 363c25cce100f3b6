#include "core/apply.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/core.h"
#include "core/restore.h"
#include "core/rollout_engine.h"
#include "core/site.h"
#include "core/verdicts.h"

#define KEY_PARTS_MAX 6

/* A record, with its key split at each '/'. */
struct parsed {
    const char *key;
    const char *parts[KEY_PARTS_MAX + 1];
    size_t count;
    json_t *body;
};

static void free_check(struct check *check)
{
    check_spec_fini(&check->spec);
    binding_drop(check->shared_binding);
    free(check->name);
    free(check);
}

/* Have every subcloud follow the check, whose spec or catalogue has changed. */
static void renew_check(struct core *core, struct check *check)
{
    check_spec_set_catalogue(&check->spec, &core->fleet.catalogues);
    binding_drop(check->shared_binding);
    check->shared_binding = binding_varies(&check->spec) ? NULL : binding_new(&check->spec, NULL);
    list_append(&core->sweep.checks, &check->change_link);
}

static int put_check(struct core *core, const char *name, json_t *json, bool declared,
                     struct error *err)
{
    struct check_spec spec;
    if (check_spec_decode(json, &spec, err) < 0)
        return -1;
    struct check *check = index_find(&core->fleet.checks, name);
    if (!check) {
        check = NEW(struct check);
        check->name = xstrdup(name);
        index_add(&core->fleet.checks, check);
    }
    check_spec_fini(&check->spec);
    check->spec = spec;
    check->declared = declared;
    renew_check(core, check);
    return 0;
}

static void put_built_in_check(struct core *core, const struct check_kind *kind)
{
    struct error err;
    json_t *json = json_pack("{ss}", "kind", kind->name);
    int rc = put_check(core, kind->built_in, json, false, &err);
    assert(rc == 0);
    json_decref(json);
}

static int apply_check(struct core *core, const char *name, json_t *body, struct error *err)
{
    if (body)
        return put_check(core, name, body, true, err);
    struct check *check = index_find(&core->fleet.checks, name);
    if (check_built_in(name)) {
        put_built_in_check(core, check_built_in(name));
    } else if (check) {
        check->deleted = true;
        index_remove(&core->fleet.checks, check);
        list_append(&core->sweep.checks, &check->change_link);
    }
    return 0;
}

static void follow_catalogue(struct core *core, const char *name)
{
    INDEX_FOREACH(struct check, check, &core->fleet.checks) {
        if (text_equal(check->spec.kind->catalogue, name))
            renew_check(core, check);
    }
}

static void free_group(struct group *group)
{
    json_decref(group->spec.json);
    free(group->name);
    free(group);
}

static void apply_group(struct core *core, const char *name, json_t *body)
{
    struct group *group = index_find(&core->fleet.groups, name);
    if (!group) {
        group = NEW(struct group);
        group->name = xstrdup(name);
        index_add(&core->fleet.groups, group);
    }
    json_t *spec = body ? json_incref(body) : json_object();
    json_decref(group->spec.json);
    group->spec = group_spec_decode(spec);
    json_decref(spec);
    group->declared = body != NULL;
    if (!body && strcmp(name, DEFAULT_GROUP) != 0)
        index_remove(&core->fleet.groups, group);
    list_append(&core->sweep.groups, &group->change_link);
}

static void apply_entry(struct index *entries, const char *name, json_t *body)
{
    struct entry *entry = index_find(entries, name);
    if (entry && body) {
        json_hold(&entry->body, body);
    } else if (body) {
        index_add(entries, entry_new(name, json_incref(body)));
    } else if (entry) {
        index_remove(entries, entry);
        entry_free(entry);
    }
}

static void apply_secret(struct core *core, const char *name, json_t *body)
{
    const struct entry *old = index_find(&core->fleet.secrets, name);
    bool changed =
        !old || !text_equal(json_get_text(old->body, "value"), json_get_text(body, "value"));
    apply_entry(&core->fleet.secrets, name, body);
    sites_follow_secret(core, name, changed);
}

static bool is_about_audit(const char *what)
{
    return text_equal(what, "facts") || text_equal(what, HOLD_NAME);
}

/* A record whose check or target is gone has outlived that change. */
static void load_audit(struct core *core, const struct index *audits, const struct parsed *record)
{
    struct audit *audit = index_find(audits, record->parts[record->count - 1]);
    if (!audit)
        backlog_forget(&core->backlog, xstrdup(record->key));
    else if (text_equal(record->parts[record->count - 2], HOLD_NAME))
        audit->held = true;
    else
        audit_load(core, audit, record->body);
}

static int refuse_key(struct error *err)
{
    return error_set(err, "this release knows no such record");
}

static int apply_host(struct core *core, struct subcloud *subcloud, const struct parsed *record,
                      struct error *err)
{
    struct host *host = index_find(&subcloud->hosts, record->parts[3]);
    if (record->count == 4 && record->body)
        site_put_host(core, subcloud, record->parts[3], record->body);
    else if (!host)
        return error_set(err, "its host is missing");
    else if (record->count == 4)
        site_delete_host(core, host);
    else if (record->count == 6 && is_about_audit(record->parts[4]))
        load_audit(core, &host->audits, record);
    else
        return refuse_key(err);
    return 0;
}

static int apply_owned(struct core *core, struct subcloud *subcloud, const struct parsed *record,
                       struct error *err)
{
    const char *what = record->parts[2];
    if (record->count >= 4 && text_equal(what, "host"))
        return apply_host(core, subcloud, record, err);
    if (record->count == 4 && is_about_audit(what))
        load_audit(core, &subcloud->audits, record);
    else if (text_equal(what, "origin"))
        xstrset(&subcloud->origin_token, json_get_text(record->body, "token"));
    else if (text_equal(what, VERDICTS_NAME))
        verdicts_load(core, subcloud, record->body);
    else
        return refuse_key(err);
    return 0;
}

static int apply_subcloud(struct core *core, const struct parsed *record, struct error *err)
{
    if (record->count == 2 && record->body) {
        const char *group_name = json_get_text_or(record->body, "group", DEFAULT_GROUP);
        struct group *group = fleet_group(&core->fleet, group_name, err);
        if (group)
            site_put(core, record->parts[1], group, record->body);
        return group ? 0 : -1;
    }
    struct subcloud *subcloud = fleet_subcloud(&core->fleet, record->parts[1], err);
    if (!subcloud)
        return -1;
    if (record->count > 2)
        return apply_owned(core, subcloud, record, err);
    site_delete(core, subcloud);
    return 0;
}

static struct index *entries_named(struct fleet *fleet, const char *what)
{
    return text_equal(what, "user")          ? &fleet->users
           : text_equal(what, "secret")      ? &fleet->secrets
           : text_equal(what, "join-token")  ? &fleet->join_tokens
           : text_equal(what, "catalogue")   ? &fleet->catalogues
           : text_equal(what, "note")        ? &fleet->notes
           : text_equal(what, "authority")   ? &fleet->authorities
           : text_equal(what, "suppression") ? &fleet->suppressions
                                             : NULL;
}

static int dispatch(struct core *core, const struct parsed *record, struct error *err)
{
    const char *what = record->parts[0], *name = record->parts[1];
    struct index *entries = entries_named(&core->fleet, what);
    if (!name)
        return refuse_key(err);
    if (text_equal(what, "subcloud"))
        return apply_subcloud(core, record, err);
    if (text_equal(what, "rollout"))
        return rollouts_apply(core, name, record->parts[2], record->parts[3], record->body, err);
    if (text_equal(what, "check"))
        return apply_check(core, name, record->body, err);
    if (text_equal(what, "meta"))
        return core_apply_meta(core, record->key, record->body) ? 0 : refuse_key(err);

    if (text_equal(what, "group"))
        apply_group(core, name, record->body);
    else if (text_equal(what, "event"))
        journal_load(core, record->body);
    else if (entries == &core->fleet.secrets)
        apply_secret(core, name, record->body);
    else if (entries)
        apply_entry(entries, name, record->body);
    else
        return refuse_key(err);
    if (entries == &core->fleet.suppressions)
        health_touch_all(core);
    else if (entries == &core->fleet.catalogues)
        follow_catalogue(core, name);
    return 0;
}

int apply_record(struct core *core, const char *key, json_t *body, struct error *err)
{
    struct parsed record = {.key = key, .body = body};
    char *copy = xstrdup(key), *rest = copy;
    while (rest && record.count < KEY_PARTS_MAX)
        record.parts[record.count++] = strsep(&rest, "/");
    int rc = rest ? refuse_key(err) : dispatch(core, &record, err);
    free(copy);
    return rc < 0 ? error_prefix(err, "the stored record %s", key) : 0;
}

/* Returns how much work it was. */
static size_t visit(struct core *core, struct subcloud *subcloud)
{
    size_t checks = 1;
    LIST_EACH(link, &core->sweep.checks) {
        site_follow_check(core, subcloud, CONTAINER_OF(link, struct check, change_link));
        checks++;
    }
    if (list_is_linked(&subcloud->group->change_link))
        site_follow_group(core, subcloud);
    return checks * (1 + subcloud->hosts.count);
}

void apply_end_sweep(struct core *core)
{
    struct list *link;
    while ((link = list_pop(&core->sweep.checks))) {
        struct check *check = CONTAINER_OF(link, struct check, change_link);
        if (check->deleted)
            free_check(check);
    }
    while ((link = list_pop(&core->sweep.groups))) {
        struct group *group = CONTAINER_OF(link, struct group, change_link);
        if (index_find(&core->fleet.groups, group->name) != group)
            free_group(group);
    }
    core->sweep.next_subcloud = 0;
    core->rollouts.review_due = core->rollouts.admission_due = true; /* Pins and limits. */

    core->fleet.shortest_period_ms = HOUR_MS;
    INDEX_FOREACH(const struct group, group, &core->fleet.groups)
        core->fleet.shortest_period_ms =
            min_ms(core->fleet.shortest_period_ms, group->spec.heartbeat.period_ms);
}

bool apply_sweep(struct core *core)
{
    struct sweep *sweep = &core->sweep;
    const struct index *subclouds = &core->fleet.subclouds;
    if (list_is_empty(&sweep->checks) && list_is_empty(&sweep->groups))
        return true;
    for (size_t work = 0; sweep->next_subcloud < subclouds->count;) {
        if (work >= APPLY_VISITS_PER_RUN)
            return false;
        work += visit(core, index_at(subclouds, sweep->next_subcloud++));
    }
    apply_end_sweep(core);
    return true;
}

void apply_init(struct core *core)
{
    list_init(&core->sweep.checks);
    list_init(&core->sweep.groups);
    apply_group(core, DEFAULT_GROUP, NULL);
    for (size_t i = 0; check_kinds[i]; i++) {
        if (check_kinds[i]->built_in)
            put_built_in_check(core, check_kinds[i]);
    }
    apply_end_sweep(core);
}

void apply_fini(struct core *core)
{
    struct fleet *fleet = &core->fleet;
    for (struct subcloud *subcloud; (subcloud = index_last(&fleet->subclouds));)
        site_delete(core, subcloud);
    apply_end_sweep(core);
    INDEX_FOREACH(struct check, check, &fleet->checks)
        free_check(check);
    INDEX_FOREACH(struct group, group, &fleet->groups)
        free_group(group);
    index_fini(&fleet->subclouds);
    index_fini(&fleet->checks);
    index_fini(&fleet->groups);
    index_fini(&fleet->alarms);
    entries_fini(&fleet->users);
    entries_fini(&fleet->secrets);
    entries_fini(&fleet->join_tokens);
    entries_fini(&fleet->suppressions);
    entries_fini(&fleet->catalogues);
    entries_fini(&fleet->notes);
    entries_fini(&fleet->authorities);
}
