#include "core/apply/apply.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/apply/meta.h"
#include "core/apply/record_check.h"
#include "core/apply/rollouts.h"
#include "core/apply/targets.h"
#include "core/audit/audit_record.h"
#include "core/audit/findings.h"
#include "core/health/alarm_round.h"
#include "core/health/health_record.h"
#include "core/model/dirty.h"
#include "core/model/event_recorder.h"
#include "core/model/state.h"
#include "core/rollout/pin.h"

static void free_check(struct check *check)
{
    check_spec_fini(&check->spec);
    binder_fini(&check->binder);
    json_decref(check->usual_facts.value);
    free(check->name);
    free(check);
}

/* Have every subcloud follow the check, whose spec or catalogue has changed. */
static void rebind_check(struct core *core, struct check *check)
{
    check_spec_set_catalogue(&check->spec, &core->fleet.catalogues);
    binder_fini(&check->binder);
    json_set_ref(&check->usual_facts.value, NULL); /* It may be concealed from now on. */
    binder_init(&check->binder, &check->spec, &core->fleet.values, &core->trees);
    list_append(&core->sweep.checks, &check->change_link);
}

static void put_check(struct core *core, const char *name, json_t *json, bool declared)
{
    struct error err;
    struct check_spec spec;
    int rc = check_spec_decode(json, &spec, &err);
    assert(rc == 0);
    struct check *check = index_find(&core->fleet.checks, name);
    if (!check) {
        check = NEW(struct check);
        check->name = xstrdup(name);
        index_add(&core->fleet.checks, check);
    }
    spec.values_pin = check->spec.values_pin; /* Until the sweep ends. */
    check_spec_fini(&check->spec);
    check->spec = spec;
    check->declared = declared;
    check_spec_note_secret_paths(&check->spec, &core->fleet.secret_paths);
    rebind_check(core, check);
}

static void put_built_in_check(struct core *core, const struct check_kind *kind)
{
    json_t *json = json_pack("{ss}", "kind", kind->name);
    put_check(core, kind->built_in, json, false);
    json_decref(json);
}

static void apply_check(struct core *core, const char *name, json_t *body)
{
    struct check *check = index_find(&core->fleet.checks, name);
    if (body) {
        put_check(core, name, body, true);
    } else if (check_built_in(name)) {
        put_built_in_check(core, check_built_in(name));
    } else if (check) {
        check->deleted = true;
        index_remove(&core->fleet.checks, check);
        list_append(&core->sweep.checks, &check->change_link);
    }
}

/* `name` is that of either of a catalogue's two records. */
static void follow_catalogue(struct core *core, const char *name)
{
    INDEX_FOREACH(struct check, check, &core->fleet.checks) {
        if (check->spec.kind->catalogue && text_starts_with(name, check->spec.kind->catalogue))
            rebind_check(core, check);
    }
}

/* Have every subcloud follow the checks that name this variable or secret. */
static void follow_variable(struct core *core, const char *prefix, const char *key)
{
    char *name = xasprintf("%s%s", prefix, key);
    INDEX_FOREACH(struct check, check, &core->fleet.checks) {
        if (json_object_get(check->spec.variables.all, name))
            list_append(&core->sweep.checks, &check->change_link);
    }
    free(name);
}

static void follow_group_vars(struct core *core, json_t *vars, json_t *others)
{
    const char *key;
    json_t *value;
    json_object_foreach(vars, key, value) {
        if (!json_equal(value, json_object_get(others, key)))
            follow_variable(core, VARS_PREFIX, key);
    }
}

static void follow_secret_path(struct core *core, const char *path)
{
    INDEX_FOREACH(struct check, check, &core->fleet.checks) {
        if (check_spec_note_secret_path(&check->spec, path))
            rebind_check(core, check);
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
        group->fleet = &core->fleet.values;
        index_add(&core->fleet.groups, group);
    }
    json_t *spec = body ? json_incref(body) : json_object();
    follow_group_vars(core, group->spec.vars, json_object_get(spec, "vars"));
    follow_group_vars(core, json_object_get(spec, "vars"), group->spec.vars);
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
        json_set_ref(&entry->body, body);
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
    subclouds_follow_secret(core, name, changed);
    if (changed)
        follow_variable(core, SECRETS_PREFIX, name);
}

static void apply_user(struct fleet *fleet, const char *name, json_t *body)
{
    const struct entry *old = index_find(&fleet->users, name);
    const char *token_sha256 = json_get_text(body, "token_sha256");
    if (!fleet->user_names)
        fleet->user_names = json_object();
    if (old)
        json_object_del(fleet->user_names, json_get_text_or(old->body, "token_sha256", ""));
    if (token_sha256)
        json_put_text(fleet->user_names, token_sha256, name);
    apply_entry(&fleet->users, name, body);
}

static void apply_named(struct core *core, const struct record_key *key, json_t *body)
{
    struct index *entries = fleet_entries(&core->fleet, key->parts[0]);
    const char *name = key->parts[1];
    if (entries == &core->fleet.secrets)
        apply_secret(core, name, body);
    else if (entries == &core->fleet.users)
        apply_user(&core->fleet, name, body);
    else
        apply_entry(entries, name, body);
    if (entries == &core->fleet.suppressions)
        alarms_follow_suppression(core, name);
    else if (entries == &core->fleet.catalogues)
        follow_catalogue(core, name);
    else if (entries == &core->fleet.policies)
        mark_enforced_checks_dirty(core);
    else if (entries == &core->fleet.vars)
        follow_variable(core, VARS_PREFIX, name);
    else if (entries == &core->fleet.secret_paths)
        follow_secret_path(core, json_get_text_or(body, "path", ""));
}

/* A record whose check or target is gone has outlived that change. */
static void load_audit(struct core *core, const struct index *audits, const struct record_key *key,
                       json_t *body)
{
    struct audit *audit = index_find(audits, key->parts[key->count - 1]);
    if (!audit) {
        backlog_forget(&core->backlog, xstrdup(key->whole));
        return;
    }
    if (text_equal(key->parts[key->count - 2], RESTORE_BAR_NAME))
        audit->auto_fix.barred = true;
    else
        audit_load(core, audit, body);
    findings_follow_audit(core, audit);
}

static void apply_under_subcloud(struct core *core, const struct record_key *key, json_t *body)
{
    struct subcloud *subcloud = index_find(&core->fleet.subclouds, key->parts[1]);
    struct host *host =
        key->type >= RECORD_HOST ? index_find(&subcloud->hosts, key->parts[3]) : NULL;
    if (key->type == RECORD_ORIGIN)
        xstrset(&subcloud->origin_token, json_get_text(body, "token"));
    else if (key->type == RECORD_HEALTH)
        subcloud_record_load(core, subcloud, body);
    else if (key->type == RECORD_FINDING)
        finding_record_load(core, subcloud, key->parts[3], body);
    else if (key->type == RECORD_HOST_HEALTH)
        host_record_load(core, host, body);
    else if (key->type != RECORD_HOST)
        load_audit(core, host ? &host->target.audits : &subcloud->target.audits, key, body);
    else if (body)
        host_put(core, subcloud, key->parts[3], body);
    else
        host_delete(core, host);
}

static void apply_subcloud(struct core *core, const char *name, json_t *body)
{
    const char *group = json_get_text_or(body, "group", DEFAULT_GROUP);
    if (body)
        subcloud_put(core, name, index_find(&core->fleet.groups, group), body);
    else
        subcloud_delete(core, index_find(&core->fleet.subclouds, name));
}

static void apply_by_type(struct core *core, const struct record_key *key, json_t *body)
{
    const char *name = key->parts[1];
    switch (key->type) {
    case RECORD_META:
        meta_apply(core, key->whole, body);
        break;
    case RECORD_GROUP:
        apply_group(core, name, body);
        break;
    case RECORD_CHECK:
        apply_check(core, name, body);
        break;
    case RECORD_EVENT:
        event_log_load(core, body);
        break;
    case RECORD_ENTRY:
        apply_named(core, key, body);
        break;
    case RECORD_SUBCLOUD:
        apply_subcloud(core, name, body);
        break;
    case RECORD_ORIGIN:
    case RECORD_HEALTH:
    case RECORD_FINDING:
    case RECORD_SUBCLOUD_AUDIT:
    case RECORD_HOST:
    case RECORD_HOST_HEALTH:
    case RECORD_HOST_AUDIT:
        apply_under_subcloud(core, key, body);
        break;
    case RECORD_ROLLOUT:
    case RECORD_STEP:
        rollouts_apply(core, name, key->parts[2], key->parts[3], body);
        break;
    case RECORD_UNKNOWN:
        abort(); /* It was never checked. */
    }
}

void apply_record(struct core *core, const char *key, json_t *body)
{
    struct record_key read = record_key_read(key);
    apply_by_type(core, &read, body);
    record_key_fini(&read);
}

/* Bring the next target into line, and with a subcloud's last also the subcloud's settings. */
static void sweep_target(struct core *core)
{
    struct sweep *sweep = &core->sweep;
    struct subcloud *subcloud = index_at(&core->fleet.subclouds, sweep->next_subcloud);
    struct host *host =
        sweep->next_target ? index_at(&subcloud->hosts, sweep->next_target - 1) : NULL;
    sweep->visits++;
    LIST_EACH(link, &sweep->checks) {
        struct check *check = CONTAINER_OF(link, struct check, change_link);
        target_follow_check(core, host ? &host->target : &subcloud->target, check);
    }
    if (sweep->next_target++ < subcloud->hosts.count)
        return;

    if (list_is_linked(&subcloud->group->change_link))
        subcloud_follow_group(core, subcloud);
    sweep->next_subcloud++;
    sweep->next_target = 0;
}

void apply_end_sweep(struct core *core)
{
    struct list *link;
    if (!list_is_empty(&core->sweep.checks))
        mark_enforced_checks_dirty(core);
    while ((link = list_pop(&core->sweep.checks))) {
        struct check *check = CONTAINER_OF(link, struct check, change_link);
        if (check->deleted)
            free_check(check);
        else
            check->spec.values_pin = values_pin(&core->fleet, &check->spec);
    }
    while ((link = list_pop(&core->sweep.groups))) {
        struct group *group = CONTAINER_OF(link, struct group, change_link);
        if (index_find(&core->fleet.groups, group->name) != group)
            free_group(group);
    }
    core->sweep.next_subcloud = core->sweep.next_target = 0;
    core->rollouts.review_due = core->rollouts.slots_due = true; /* Pins and limits. */

    core->fleet.shortest_period_ms = HOUR_MS;
    INDEX_FOREACH(const struct group, group, &core->fleet.groups)
        core->fleet.shortest_period_ms =
            min_ms(core->fleet.shortest_period_ms, group->spec.heartbeat.period_ms);
}

/* Bring the next host of the first changed subcloud into line. */
static void sweep_own_host(struct core *core)
{
    struct sweep *sweep = &core->sweep;
    struct subcloud *subcloud = CONTAINER_OF(sweep->subclouds.next, struct subcloud, change_link);
    if (sweep->next_target < subcloud->hosts.count) {
        struct host *host = index_at(&subcloud->hosts, sweep->next_target++);
        target_follow_all_checks(core, &host->target);
        return;
    }
    list_remove(&subcloud->change_link);
    sweep->next_target = 0;
    sweep->visits++;
}

bool apply_sweep(struct core *core)
{
    struct sweep *sweep = &core->sweep;
    while (!list_is_empty(&sweep->subclouds) && sweep->visits < FLEET_VISITS_PER_RUN)
        sweep_own_host(core);
    if (!list_is_empty(&sweep->subclouds))
        return false;
    if (list_is_empty(&sweep->checks) && list_is_empty(&sweep->groups))
        return true;

    while (sweep->next_subcloud < core->fleet.subclouds.count) {
        if (sweep->visits >= FLEET_VISITS_PER_RUN)
            return false;
        sweep_target(core);
    }
    apply_end_sweep(core);
    return true;
}

void apply_init(struct core *core)
{
    struct fleet *fleet = &core->fleet;
    fleet->values = (struct fleet_values){&fleet->vars, &fleet->secrets, &fleet->digest_key};
    list_init(&core->sweep.subclouds);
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
        subcloud_delete(core, subcloud);
    apply_end_sweep(core);
    INDEX_FOREACH(struct check, check, &fleet->checks)
        free_check(check);
    INDEX_FOREACH(struct group, group, &fleet->groups)
        free_group(group);
    index_fini(&fleet->subclouds);
    index_fini(&fleet->checks);
    index_fini(&fleet->groups);
    index_fini(&fleet->alarms);
    entries_fini(&fleet->policies);
    entries_fini(&fleet->vars);
    entries_fini(&fleet->secret_paths);
    entries_fini(&fleet->users);
    json_decref(fleet->user_names);
    entries_fini(&fleet->secrets);
    entries_fini(&fleet->join_tokens);
    entries_fini(&fleet->suppressions);
    entries_fini(&fleet->catalogues);
    entries_fini(&fleet->notes);
    entries_fini(&fleet->authorities);
}
