#include "core/site.h"

#include <stdlib.h>

#include "core/core.h"
#include "core/rollout_engine.h"

static struct index *audits_of(struct subcloud *subcloud, struct host *host)
{
    return host ? &host->audits : &subcloud->audits;
}

static void follow_check(struct core *core, struct subcloud *subcloud, struct host *host,
                         struct check *check)
{
    struct index *audits = audits_of(subcloud, host);
    struct audit *audit = index_find(audits, check->name);
    struct target target = fleet_target(subcloud, host);
    if (!check->deleted && check_spec_applies(&check->spec, subcloud->spec.access, &target)) {
        struct binding *binding = check->shared_binding ? binding_hold(check->shared_binding)
                                                        : binding_new(&check->spec, &target);
        if (audit)
            audit_rebind(core, audit, binding);
        else
            index_add(audits, audit_new(core, check, subcloud, host, binding));
    } else if (audit) {
        index_remove(audits, audit);
        audit_forget(core, audit);
        audit_free(core, audit);
    } else {
        return;
    }
    health_touch(core, subcloud);
}

static void follow_all_checks(struct core *core, struct subcloud *subcloud, struct host *host)
{
    INDEX_FOREACH(struct check, check, &core->fleet.checks)
        follow_check(core, subcloud, host, check);
}

void site_follow_check(struct core *core, struct subcloud *subcloud, struct check *check)
{
    follow_check(core, subcloud, NULL, check);
    INDEX_FOREACH(struct host, host, &subcloud->hosts)
        follow_check(core, subcloud, host, check);
}

void site_follow_group(struct core *core, struct subcloud *subcloud)
{
    INDEX_FOREACH(struct host, host, &subcloud->hosts)
        health_configure_host(core, host);
    poll_follow_spec(core, subcloud);
    health_touch(core, subcloud);
}

static void restart_audits(struct core *core, struct index *audits)
{
    INDEX_FOREACH(struct audit, audit, audits)
        audit_restart(core, audit);
}

static void follow_secret(struct core *core, struct index *audits, const char *secret)
{
    INDEX_FOREACH(struct audit, audit, audits) {
        if (text_equal(json_get_text(audit->binding->input, "credentials"), secret))
            audit_restart(core, audit);
    }
}

void sites_follow_secret(struct core *core, const char *secret, bool changed)
{
    INDEX_FOREACH(struct subcloud, subcloud, &core->fleet.subclouds) {
        if (subcloud->whole &&
            text_equal(json_get_text(subcloud->spec.json, "credentials"), secret))
            poll_follow_secret(core, subcloud, changed);
        if (changed && text_equal(subcloud->spec.issuer, secret))
            poll_follow_issuer(core, subcloud);
        follow_secret(core, &subcloud->audits, secret);
        INDEX_FOREACH(struct host, host, &subcloud->hosts)
            follow_secret(core, &host->audits, secret);
    }
}

static void free_audits(struct core *core, struct index *audits)
{
    INDEX_FOREACH(struct audit, audit, audits)
        audit_free(core, audit);
    index_fini(audits);
}

static struct subcloud *add_subcloud(struct core *core, const char *name)
{
    struct subcloud *subcloud = NEW(struct subcloud);
    subcloud->name = xstrdup(name);
    subcloud->sync = STATUS_UNKNOWN;
    core->fleet.totals.sync[STATUS_UNKNOWN]++;
    index_add(&core->fleet.subclouds, subcloud);
    health_init(core, subcloud);
    return subcloud;
}

static void set_whole(struct subcloud *subcloud, bool wanted)
{
    if (wanted && !subcloud->whole) {
        subcloud->whole = NEW(struct host);
        *subcloud->whole = (struct host){.name = xstrdup(WHOLE_NAME), .subcloud = subcloud};
    } else if (!wanted && subcloud->whole) {
        free(subcloud->whole->name);
        free(subcloud->whole);
        subcloud->whole = NULL;
    }
}

void site_put(struct core *core, const char *name, struct group *group, json_t *spec)
{
    struct subcloud *subcloud = index_find(&core->fleet.subclouds, name);
    if (subcloud)
        subcloud->group->subcloud_count--;
    else
        subcloud = add_subcloud(core, name);
    subcloud->group = group;
    group->subcloud_count++;

    bool was_unmanaged = subcloud->spec.management == MANAGEMENT_UNMANAGED;
    json_decref(subcloud->spec.json);
    subcloud->spec = subcloud_spec_decode(spec);
    if (was_unmanaged != (subcloud->spec.management == MANAGEMENT_UNMANAGED)) {
        restart_audits(core, &subcloud->audits);
        INDEX_FOREACH(struct host, host, &subcloud->hosts)
            restart_audits(core, &host->audits);
    }
    set_whole(subcloud, subcloud_is_polled(subcloud));
    INDEX_FOREACH(struct check, check, &core->fleet.checks)
        site_follow_check(core, subcloud, check);
    site_follow_group(core, subcloud);
}

void site_delete(struct core *core, struct subcloud *subcloud)
{
    for (struct host *host; (host = index_last(&subcloud->hosts));)
        site_delete_host(core, host);
    free_audits(core, &subcloud->audits);
    health_fini(core, subcloud);
    poll_fini(core, &subcloud->poll);
    set_whole(subcloud, false);
    rollouts_notice(core, subcloud->name);

    core->fleet.totals.sync[subcloud->sync]--;
    subcloud->group->subcloud_count--;
    index_remove(&core->fleet.subclouds, subcloud);
    index_fini(&subcloud->hosts);
    index_fini(&subcloud->rollups);
    json_decref(subcloud->spec.json);
    free(subcloud->origin_token);
    free(subcloud->name);
    free(subcloud);
}

void site_put_host(struct core *core, struct subcloud *subcloud, const char *name, json_t *spec)
{
    struct host *host = index_find(&subcloud->hosts, name);
    if (!host) {
        host = NEW(struct host);
        host->name = xstrdup(name);
        host->subcloud = subcloud;
        index_add(&subcloud->hosts, host);
        health_init_host(core, host);
    }
    json_decref(host->spec.json);
    host->spec = host_spec_decode(spec);
    health_configure_host(core, host);
    follow_all_checks(core, subcloud, host);
    health_touch(core, subcloud);
}

void site_delete_host(struct core *core, struct host *host)
{
    free_audits(core, &host->audits);
    if (host->link)
        link_drop(core, host->link, "this host was deleted");
    health_fini_host(core, host);
    link_history_fini(&host->health.links);
    rollouts_notice(core, host->subcloud->name);
    health_touch(core, host->subcloud);
    index_remove(&host->subcloud->hosts, host);
    json_decref(host->spec.json);
    free(host->name);
    free(host);
}
