#include "core/plan/impact.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/audit/status.h"

/* A check as it would be, and the subclouds that it would affect. */
struct check_impact {
    char *name;
    struct check_spec spec; /* No kind if it would be deleted. */
    struct binding *shared;
    bool planned; /* The apply changes the check itself. */
    size_t subclouds, out_of_sync, in_sync, unknown, dropped;
};

struct impact {
    const struct fleet *fleet;
    struct index checks;
    json_t *subclouds; /* Their new specs, and null for those that would be deleted. */
    size_t next_subcloud;
};

/* What one check would come to across the targets of one subcloud. */
struct forecast {
    bool applies, differs;
    enum status status;
};

static const char *name_in(const struct record *record, const char *prefix)
{
    return text_starts_with(record->key, prefix) ? record->key + strlen(prefix) : NULL;
}

static void add_check(struct index *checks, const struct fleet *fleet, const char *name,
                      json_t *spec, bool planned)
{
    struct error err;
    struct check_impact *check_impact = NEW(struct check_impact);
    *check_impact = (struct check_impact){.name = xstrdup(name), .planned = planned};
    if (spec) {
        int rc = check_spec_decode(spec, &check_impact->spec, &err);
        assert(rc == 0);
        check_spec_set_catalogue(&check_impact->spec, &fleet->catalogues);
        if (!binding_varies(&check_impact->spec))
            check_impact->shared = binding_new(&check_impact->spec, NULL);
    }
    index_add(checks, check_impact);
}

static void foresee_target(struct forecast *sum, const struct check_impact *check_impact,
                           const struct subcloud *subcloud, const struct subcloud_spec *spec,
                           const struct host *host, struct instant now)
{
    struct target_info info = fleet_target_info_as(subcloud->name, spec, host);
    const struct audit *audit =
        index_find(host ? &host->target.audits : &subcloud->target.audits, check_impact->name);
    if (!check_impact->spec.kind || !check_spec_applies(&check_impact->spec, spec->access, &info)) {
        sum->differs |= audit != NULL;
        return;
    }
    enum status status = STATUS_UNKNOWN;
    if (audit) {
        struct binding *binding = check_impact->shared ? binding_ref(check_impact->shared)
                                                       : binding_new(&check_impact->spec, &info);
        if (spec->management != MANAGEMENT_UNMANAGED)
            status = status_foresee(audit, binding, now);
        sum->differs |= binding->spec_hash != audit->binding->spec_hash;
        binding_unref(binding);
    }
    sum->differs |= !audit || spec->management != subcloud->spec.management;
    sum->applies = true;
    if (status > sum->status)
        sum->status = status;
}

static void foresee(struct check_impact *check_impact, const struct subcloud *subcloud,
                    const struct subcloud_spec *spec, struct instant now)
{
    struct forecast sum = {.status = STATUS_IN_SYNC};
    if (spec) {
        foresee_target(&sum, check_impact, subcloud, spec, NULL, now);
        INDEX_FOREACH(const struct host, host, &subcloud->hosts)
            foresee_target(&sum, check_impact, subcloud, spec, host, now);
    }
    const struct rollup *rollup = index_find(&subcloud->rollups, check_impact->name);
    bool was_out = rollup && rollup->status == STATUS_OUT_OF_SYNC;
    check_impact->subclouds += sum.applies;
    check_impact->dropped += rollup && !sum.applies;
    if (sum.applies && sum.differs) {
        check_impact->out_of_sync += sum.status == STATUS_OUT_OF_SYNC && !was_out;
        check_impact->in_sync += sum.status == STATUS_IN_SYNC && was_out;
        check_impact->unknown += sum.status == STATUS_UNKNOWN;
    }
}

/* Returns how much work it was. */
static size_t visit_subcloud(struct impact *impact, const struct subcloud *subcloud,
                             struct instant now)
{
    json_t *json = json_object_get(impact->subclouds, subcloud->name);
    struct subcloud_spec spec = subcloud_spec_decode(json ? json : subcloud->spec.json);
    INDEX_FOREACH(struct check_impact, check_impact, &impact->checks)
        foresee(check_impact, subcloud, json_is_null(json) ? NULL : &spec, now);
    json_decref(spec.json);
    return (1 + impact->checks.count) * (1 + subcloud->hosts.count);
}

static json_t *summarise_check(const struct check_impact *check)
{
    return json_pack("{ss sI sI sI sI sI ss*}", "check", check->name, "subclouds",
                     (json_int_t)check->subclouds, "out_of_sync", (json_int_t)check->out_of_sync,
                     "in_sync", (json_int_t)check->in_sync, "unknown", (json_int_t)check->unknown,
                     "dropped", (json_int_t)check->dropped, "enforce", check->spec.enforce);
}

static json_t *summarise(const struct impact *impact)
{
    json_t *checks = json_array();
    INDEX_FOREACH(const struct check_impact, each, &impact->checks) {
        if (each->planned || each->out_of_sync || each->in_sync || each->unknown || each->dropped)
            json_array_append_new(checks, summarise_check(each));
    }
    return checks;
}

struct impact *impact_new(const struct fleet *fleet, const struct batch *planned)
{
    struct impact *impact = NEW(struct impact);
    *impact = (struct impact){.fleet = fleet, .subclouds = json_object()};
    for (size_t i = 0; i < planned->count; i++) {
        const struct record *record = &planned->records[i];
        const char *name = name_in(record, "check/");
        if (name)
            add_check(&impact->checks, fleet, name, record->body, true);
        else if ((name = name_in(record, "subcloud/")) && index_find(&fleet->subclouds, name))
            json_put(impact->subclouds, name, json_incref(record->body));
    }
    /* A changed subcloud can come under any check. */
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (json_object_size(impact->subclouds) > 0 && !index_find(&impact->checks, check->name))
            add_check(&impact->checks, fleet, check->name, check->spec.json, false);
    }
    return impact;
}

json_t *impact_advance(struct impact *impact, struct instant now)
{
    const struct index *subclouds = &impact->fleet->subclouds;
    for (size_t work = 0; impact->next_subcloud < subclouds->count;) {
        if (work >= FLEET_VISITS_PER_RUN)
            return NULL;
        work += visit_subcloud(impact, index_at(subclouds, impact->next_subcloud++), now);
    }
    return summarise(impact);
}

void impact_free(struct impact *impact)
{
    INDEX_FOREACH(struct check_impact, check_impact, &impact->checks) {
        check_spec_fini(&check_impact->spec);
        binding_unref(check_impact->shared);
        free(check_impact->name);
        free(check_impact);
    }
    index_fini(&impact->checks);
    json_decref(impact->subclouds);
    free(impact);
}
