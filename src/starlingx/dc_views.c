/* Subclouds and their alarm counts, under dcmanager's keys. */
#include <stdlib.h>

#include "api/view.h"
#include "starlingx/dc_notes.h"
#include "starlingx/dc_routes.h"

static const char *const alarm_keys[SEVERITY_COUNT] = {"critical", "major", "minor", "warnings"};

static json_t *view_endpoints(const struct subcloud *subcloud)
{
    json_t *endpoints = json_array();
    INDEX_FOREACH(const struct rollup, rollup, &subcloud->rollups)
        json_array_append_new(endpoints, json_pack("{ss ss}", "endpoint_type", rollup->name,
                                                   "sync_status", status_names[rollup->status]));
    return endpoints;
}

static void put_network(json_t *view, const struct subcloud *subcloud, const json_t *network)
{
    static const char *const keys[] = {"management-subnet", "management-start-ip",
                                       "management-end-ip", "management-gateway-ip",
                                       "systemcontroller-gateway-ip"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_put_text(view, keys[i], json_get_text(network, keys[i]));
    if (subcloud->spec.address)
        json_put_text(view, "management-start-ip", subcloud->spec.address);
    json_put_text(view, "oam_floating_ip",
                  json_get_text_or(network, "oam_floating_ip", "unavailable"));
}

json_t *dc_subcloud_view(const struct fleet *fleet, const struct subcloud *subcloud)
{
    const json_t *note = dc_note(fleet, DC_SUBCLOUD, subcloud->name);
    json_t *view = json_object();
    json_put_int(view, "id", json_get_int(note, "id", 0));
    json_put_text(view, "name", subcloud->name);
    json_put_text(view, "description", json_get_text(subcloud->spec.json, "description"));
    json_put_text(view, "location", json_get_text(note, "location"));
    json_put_text(view, "software-version",
                  json_get_text_or(subcloud->poll.details, "software_version",
                                   json_get_text(note, "release")));
    json_put_text(view, "management-state", management_names[subcloud->spec.management]);
    json_put_text(view, "availability-status", online_names[subcloud->health.online]);
    json_put_text(view, "deploy-status", "complete");
    json_put_text(view, "error-description",
                  subcloud->poll.error ? subcloud->poll.error : "No errors present");
    put_network(view, subcloud, json_object_get(note, "network"));
    json_put_int(view, "group_id", dc_id(fleet, DC_GROUP, subcloud->group->name));
    dc_put_times(view, note);
    json_put_text(view, "region-name", subcloud->name);
    json_put_text(view, "region_name", subcloud->name);
    json_put_text(view, "deploy_config_sync_status", "unknown");
    json_put_text(view, "sync_status", status_names[subcloud->sync]);
    json_put(view, "endpoint_sync_status", view_endpoints(subcloud));
    return view;
}

typedef json_t *subcloud_viewer(const struct fleet *fleet, const struct subcloud *subcloud);

/* These lists have no pages, so they are written a row at a time. */
static int write_rows(const struct fleet *fleet, const struct group *group, const char *key,
                      subcloud_viewer *view, struct buf *out)
{
    struct dc_numbered *list = dc_in_order(fleet, DC_SUBCLOUD);
    size_t written = 0;
    buf_printf(out, "{\"%s\":[", key);
    for (const struct dc_numbered *each = list; each->object; each++) {
        const struct subcloud *subcloud = each->object;
        if (group && subcloud->group != group)
            continue;
        buf_add_text(out, written++ ? "," : "");
        answer_with(out, view(fleet, subcloud));
    }
    buf_add_text(out, "]}\n");
    free(list);
    return 0;
}

int dc_answer_subclouds(const struct fleet *fleet, const struct group *group, struct buf *out)
{
    return write_rows(fleet, group, "subclouds", dc_subcloud_view, out);
}

/* A StarlingX subcloud's own counts, and for any other Muster's alarms about it. Returns whether
 * they are known. */
static bool count_alarms(const struct subcloud *subcloud, int64_t counts[SEVERITY_COUNT])
{
    if (subcloud->spec.management == MANAGEMENT_UNMANAGED)
        return false;
    if (!subcloud_is_polled(subcloud)) {
        INDEX_FOREACH(const struct alarm, alarm, &subcloud->health.alarms)
            counts[alarm->severity] += !alarm->suppressed;
        return true;
    }
    json_t *own = json_object_get(subcloud->poll.details, "alarms");
    for (size_t i = 0; i < SEVERITY_COUNT; i++)
        counts[i] = json_get_int(own, alarm_keys[i], -1);
    return counts[SEVERITY_CRITICAL] >= 0;
}

static const char *cloud_status(const int64_t counts[SEVERITY_COUNT])
{
    if (counts[SEVERITY_CRITICAL] > 0)
        return "critical";
    return counts[SEVERITY_MAJOR] > 0 || counts[SEVERITY_MINOR] > 0 ? "degraded" : "OK";
}

static json_t *view_alarms(const struct fleet *fleet, const struct subcloud *subcloud)
{
    (void)fleet;
    static const char *const keys[SEVERITY_COUNT] = {"critical_alarms", "major_alarms",
                                                     "minor_alarms", "warnings"};
    int64_t counts[SEVERITY_COUNT] = {0};
    bool known = count_alarms(subcloud, counts);
    json_t *view = json_pack("{ss ss}", "region_name", subcloud->name, "cloud_status",
                             known ? cloud_status(counts) : "disabled");
    for (size_t i = 0; i < SEVERITY_COUNT; i++)
        json_put_int(view, keys[i], known ? counts[i] : -1);
    return view;
}

int dc_answer_alarms(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    return write_rows(&request->core->fleet, NULL, "alarm_summary", view_alarms, out);
}
