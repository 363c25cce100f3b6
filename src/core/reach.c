#include "core/reach.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/apply.h"
#include "core/status.h"

/* A check as it would be, and the subclouds that it would affect. */
struct outlook {
    char *name;
    struct check_spec spec; /* No kind if it would be deleted. */
    struct binding *shared;
    bool planned;
    size_t subclouds, out_of_sync, in_sync, unknown, dropped;
};

struct reach {
    const struct fleet *fleet;
    struct index outlooks;
    json_t *subclouds; /* Their new specs, and null for those that would be deleted. */
    size_t next_subcloud;
};

struct foresight {
    bool applies, differs;
    enum status status;
};

static const char *name_in(const struct record *record, const char *prefix)
{
    return text_starts_with(record->key, prefix) ? record->key + strlen(prefix) : NULL;
}

static void add_outlook(struct index *outlooks, const struct fleet *fleet, const char *name,
                        json_t *spec, bool planned)
{
    struct error err;
    struct outlook *outlook = NEW(struct outlook);
    *outlook = (struct outlook){.name = xstrdup(name), .planned = planned};
    if (spec) {
        int rc = check_spec_decode(spec, &outlook->spec, &err);
        assert(rc == 0);
        check_spec_set_catalogue(&outlook->spec, &fleet->catalogues);
        if (!binding_varies(&outlook->spec))
            outlook->shared = binding_new(&outlook->spec, NULL);
    }
    index_add(outlooks, outlook);
}

static void foresee_target(struct foresight *sum, const struct outlook *outlook,
                           const struct subcloud *subcloud, const struct subcloud_spec *spec,
                           const struct host *host, struct instant now)
{
    struct target target = fleet_target_as(subcloud->name, spec, host);
    const struct audit *audit = index_find(host ? &host->audits : &subcloud->audits, outlook->name);
    if (!outlook->spec.kind || !check_spec_applies(&outlook->spec, spec->access, &target)) {
        sum->differs |= audit != NULL;
        return;
    }
    enum status status = STATUS_UNKNOWN;
    if (audit) {
        struct binding *binding =
            outlook->shared ? binding_hold(outlook->shared) : binding_new(&outlook->spec, &target);
        if (spec->management != MANAGEMENT_UNMANAGED)
            status = status_foresee(audit, binding, now);
        sum->differs |= binding->spec_hash != audit->binding->spec_hash;
        binding_drop(binding);
    }
    sum->differs |= !audit || spec->management != subcloud->spec.management;
    sum->applies = true;
    if (status > sum->status)
        sum->status = status;
}

static void foresee(struct outlook *outlook, const struct subcloud *subcloud,
                    const struct subcloud_spec *spec, struct instant now)
{
    struct foresight sum = {.status = STATUS_IN_SYNC};
    if (spec) {
        foresee_target(&sum, outlook, subcloud, spec, NULL, now);
        INDEX_FOREACH(const struct host, host, &subcloud->hosts)
            foresee_target(&sum, outlook, subcloud, spec, host, now);
    }
    const struct rollup *rollup = index_find(&subcloud->rollups, outlook->name);
    bool was_out = rollup && rollup->status == STATUS_OUT_OF_SYNC;
    outlook->subclouds += sum.applies;
    outlook->dropped += rollup && !sum.applies;
    if (sum.applies && sum.differs) {
        outlook->out_of_sync += sum.status == STATUS_OUT_OF_SYNC && !was_out;
        outlook->in_sync += sum.status == STATUS_IN_SYNC && was_out;
        outlook->unknown += sum.status == STATUS_UNKNOWN;
    }
}

/* Returns how much work it was. */
static size_t visit(struct reach *reach, const struct subcloud *subcloud, struct instant now)
{
    json_t *json = json_object_get(reach->subclouds, subcloud->name);
    struct subcloud_spec spec = subcloud_spec_decode(json ? json : subcloud->spec.json);
    INDEX_FOREACH(struct outlook, outlook, &reach->outlooks)
        foresee(outlook, subcloud, json_is_null(json) ? NULL : &spec, now);
    json_decref(spec.json);
    return (1 + reach->outlooks.count) * (1 + subcloud->hosts.count);
}

static json_t *summarise(const struct reach *reach)
{
    json_t *checks = json_array();
    INDEX_FOREACH(const struct outlook, o, &reach->outlooks) {
        if (o->planned || o->out_of_sync || o->in_sync || o->unknown || o->dropped)
            json_array_append_new(checks, json_pack("{ss sI sI sI sI sI}", "check", o->name,
                                                    "subclouds", (json_int_t)o->subclouds,
                                                    "out_of_sync", (json_int_t)o->out_of_sync,
                                                    "in_sync", (json_int_t)o->in_sync, "unknown",
                                                    (json_int_t)o->unknown, "dropped",
                                                    (json_int_t)o->dropped));
    }
    return checks;
}

struct reach *reach_new(const struct fleet *fleet, const struct batch *planned)
{
    struct reach *reach = NEW(struct reach);
    *reach = (struct reach){.fleet = fleet, .subclouds = json_object()};
    for (size_t i = 0; i < planned->count; i++) {
        const struct record *record = &planned->records[i];
        const char *name = name_in(record, "check/");
        if (name)
            add_outlook(&reach->outlooks, fleet, name, record->body, true);
        else if ((name = name_in(record, "subcloud/")) && index_find(&fleet->subclouds, name))
            json_put(reach->subclouds, name, json_incref(record->body));
    }
    /* A changed subcloud can come under any check. */
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (json_object_size(reach->subclouds) > 0 && !index_find(&reach->outlooks, check->name))
            add_outlook(&reach->outlooks, fleet, check->name, check->spec.json, false);
    }
    return reach;
}

json_t *reach_advance(struct reach *reach, struct instant now)
{
    const struct index *subclouds = &reach->fleet->subclouds;
    for (size_t work = 0; reach->next_subcloud < subclouds->count;) {
        if (work >= APPLY_VISITS_PER_RUN)
            return NULL;
        work += visit(reach, index_at(subclouds, reach->next_subcloud++), now);
    }
    return summarise(reach);
}

void reach_free(struct reach *reach)
{
    INDEX_FOREACH(struct outlook, outlook, &reach->outlooks) {
        check_spec_fini(&outlook->spec);
        binding_drop(outlook->shared);
        free(outlook->name);
        free(outlook);
    }
    index_fini(&reach->outlooks);
    json_decref(reach->subclouds);
    free(reach);
}
