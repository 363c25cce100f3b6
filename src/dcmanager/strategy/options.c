#include "dcmanager/strategy/options.h"

#include "dcmanager/common/notes.h"

json_t *dc_options_default(const struct fleet *fleet)
{
    const struct entry *note = index_find(&fleet->notes, DC_OPTIONS_NOTE);
    return note ? note->body : NULL;
}

json_t *dc_options_own(const struct fleet *fleet, const char *subcloud)
{
    return json_object_get(dc_note(fleet, DC_SUBCLOUD, subcloud), "options");
}

static bool says(const json_t *row, const char *key, const char *word)
{
    return text_equal(json_get_text(row, key), word);
}

static int64_t workers_of(const json_t *row)
{
    bool parallel = says(row, "worker-apply-type", "parallel");
    return parallel ? json_get_int(row, "max-parallel-workers", 1) : 1;
}

static json_t *subcloud_options_of(const json_t *row, json_t *shared)
{
    json_t *options = json_pack("{sI sb ss* ss*}", "hosts_at_once", (json_int_t)workers_of(row),
                                "parallel_storage", says(row, "storage-apply-type", "parallel"),
                                "instance_action", json_get_text(row, "default-instance-action"),
                                "alarm_restrictions", json_get_text(row, "alarm-restriction-type"));
    json_object_update(options, shared);
    return options;
}

/* The core refuses options for a subcloud that has no step, as after a change of a selector. */
static bool has_step(const struct subcloud *subcloud, const json_t *request)
{
    INDEX_FOREACH(const struct rollup, rollup, &subcloud->rollups) {
        if (json_list_has(json_object_get(request, "checks"), rollup->name))
            return true;
    }
    return false;
}

void dc_options_put(const struct fleet *fleet, json_t *subclouds, json_t *shared, json_t *request)
{
    json_t *by_subcloud = json_object();
    bool any_on_default = false;
    int64_t hosts = 0; /* A rollout has one limit for all subclouds with agents: the lowest. */
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        if (!json_object_get(subclouds, subcloud->name) || !has_step(subcloud, request))
            continue;
        const json_t *own = dc_options_own(fleet, subcloud->name);
        int64_t workers = workers_of(own ? own : dc_options_default(fleet));
        if (!subcloud_is_polled(subcloud))
            hosts = hosts ? min_ms(hosts, workers) : workers;
        else if (own)
            json_put(by_subcloud, subcloud->name, subcloud_options_of(own, shared));
        else
            any_on_default = true;
    }
    json_put_int(request, "hosts_at_once", hosts ? hosts : 1);
    if (any_on_default)
        json_put(request, "site_options", subcloud_options_of(dc_options_default(fleet), shared));
    if (json_object_size(by_subcloud) > 0)
        json_object_set(request, "site_options_by_subcloud", by_subcloud);
    json_decref(by_subcloud);
}

int dc_options_check_one(const struct subcloud *subcloud, const json_t *row, struct error *err)
{
    bool strict = says(row, "alarm-restriction-type", "strict");
    if (subcloud_is_polled(subcloud) ||
        !(strict || says(row, "default-instance-action", "stop-start")))
        return 0;
    return error_invalid(err, "%s is for StarlingX subclouds, and %s is none; give it %s",
                         strict ? "strict" : "stop-start", subcloud->name,
                         strict ? "relaxed" : "migrate");
}

int dc_options_check(const struct fleet *fleet, const json_t *subclouds, struct error *err)
{
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        const json_t *own = dc_options_own(fleet, subcloud->name);
        if (json_object_get(subclouds, subcloud->name) &&
            dc_options_check_one(subcloud, own ? own : dc_options_default(fleet), err) < 0)
            return error_prefix(err, "strategy-config");
    }
    return 0;
}
