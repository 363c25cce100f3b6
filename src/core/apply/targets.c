#include "core/apply/targets.h"

#include <stdlib.h>

#include "core/audit/findings.h"
#include "core/audit/schedule.h"
#include "core/health/health.h"
#include "core/health/link_state.h"
#include "core/health/poll.h"
#include "core/model/dirty.h"
#include "core/model/host_spelling.h"
#include "core/model/state.h"
#include "core/rollout/target.h"
#include "core/spec/starlingx.h"

void target_follow_check(struct core *core, struct target *target, struct check *check)
{
    struct subcloud *subcloud = target->subcloud;
    struct index *audits = &target->audits;
    struct audit *audit = index_find(audits, check->name);
    struct target_info info = fleet_target_info(subcloud, target->host);
    core->sweep.visits++;
    if (!check->deleted && check_spec_applies(&check->spec, subcloud->spec.access, &info)) {
        struct binding *binding = binder_bind(&check->binder, &info, &core->sweep.visits);
        if (audit)
            audit_rebind(core, audit, binding);
        else
            index_add(audits, audit = audit_new(core, check, target, binding));
        findings_follow_audit(core, audit);
    } else if (audit) {
        mark_audit_dirty(core, audit);
        index_remove(audits, audit);
        audit_forget(core, audit);
        audit_free(core, audit);
    } else {
        return;
    }
    if (check->spec.enforce)
        mark_enforcement_dirty(core, target, check->name);
}

void target_follow_all_checks(struct core *core, struct target *target)
{
    INDEX_FOREACH(struct check, check, &core->fleet.checks)
        target_follow_check(core, target, check);
}

void subcloud_follow_group(struct core *core, struct subcloud *subcloud)
{
    INDEX_FOREACH(struct host, host, &subcloud->hosts)
        health_configure_host(core, host);
    poll_follow_spec(core, subcloud);
    mark_lanes_dirty(core, subcloud->name);
    mark_health_dirty(core, subcloud);
}

/* `checks` are those that have credentials. */
static void follow_secret(struct core *core, struct target *target, const struct index *checks,
                          const char *secret)
{
    INDEX_FOREACH(const struct check, check, checks) {
        struct audit *audit = index_find(&target->audits, check->name);
        if (audit && text_equal(audit_credentials(audit), secret))
            audit_restart(core, audit);
    }
}

void subclouds_follow_secret(struct core *core, const char *secret, bool changed)
{
    struct index checks = {0};
    INDEX_FOREACH(struct check, check, &core->fleet.checks) {
        if (json_object_get(check->spec.json, "credentials"))
            index_add(&checks, check);
    }
    INDEX_FOREACH(struct subcloud, subcloud, &core->fleet.subclouds) {
        if (subcloud_is_polled(subcloud) &&
            text_equal(json_get_text(subcloud->spec.json, "credentials"), secret))
            poll_follow_secret(core, subcloud, changed);
        if (changed && text_equal(starlingx_issuer(&subcloud->spec), secret))
            poll_follow_issuer(core, subcloud);
        follow_secret(core, &subcloud->target, &checks, secret);
        INDEX_FOREACH(struct host, host, &subcloud->hosts)
            follow_secret(core, &host->target, &checks, secret);
    }
    index_fini(&checks);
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
    subcloud->target.subcloud = subcloud;
    target_find_step(core, &subcloud->target);
    subcloud->sync = STATUS_UNKNOWN;
    core->fleet.totals.sync[STATUS_UNKNOWN]++;
    index_add(&core->fleet.subclouds, subcloud);
    health_init(core, subcloud);
    return subcloud;
}

void subcloud_put(struct core *core, const char *name, struct group *group, json_t *spec)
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
        target_restart_audits(core, &subcloud->target);
        INDEX_FOREACH(struct host, host, &subcloud->hosts)
            target_restart_audits(core, &host->target);
    }
    target_follow_all_checks(core, &subcloud->target);
    if (subcloud->hosts.count > 0)
        list_append(&core->sweep.subclouds, &subcloud->change_link);
    subcloud_follow_group(core, subcloud);
}

void subcloud_delete(struct core *core, struct subcloud *subcloud)
{
    for (struct host *host; (host = index_last(&subcloud->hosts));)
        host_delete(core, host);
    free_audits(core, &subcloud->target.audits);
    list_remove(&subcloud->change_link);
    health_fini(core, subcloud);
    poll_free(core, subcloud->poll);
    mark_target_deleted(core, &subcloud->target);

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

void host_put(struct core *core, struct subcloud *subcloud, const char *name, json_t *spec)
{
    struct host *host = index_find(&subcloud->hosts, name);
    if (!host) {
        host = NEW(struct host);
        host->name = xstrdup(name);
        host->subcloud = subcloud;
        host->target = (struct target){.subcloud = subcloud, .host = host};
        target_find_step(core, &host->target);
        index_add(&subcloud->hosts, host);
        host_spelling_enter(host);
        health_init_host(core, host);
    }
    json_decref(host->spec.json);
    host->spec = host_spec_decode(spec);
    health_configure_host(core, host);
    target_follow_all_checks(core, &host->target);
    mark_host_dirty(core, host);
    mark_target_dirty(core, &host->target);
}

void host_delete(struct core *core, struct host *host)
{
    free_audits(core, &host->target.audits);
    if (host->link)
        link_drop(core, host->link, "this host was deleted");
    health_fini_host(core, host);
    mark_target_deleted(core, &host->target);
    host_spelling_leave(host);
    index_remove(&host->subcloud->hosts, host);
    json_decref(host->spec.json);
    free(host->name);
    free(host);
}
