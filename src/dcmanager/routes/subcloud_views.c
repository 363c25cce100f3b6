#include "dcmanager/routes/subcloud_views.h"

#include "api/frame/view.h"
#include "dcmanager/common/format.h"
#include "dcmanager/common/rows.h"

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

/* The CLI makes a column of each endpoint, which a group's list has no heading for. */
static json_t *view_without_endpoints(const struct fleet *fleet, const void *object)
{
    const struct subcloud *subcloud = object;
    const char *region = json_get_text_or(subcloud->spec.json, "region", subcloud->name);
    const json_t *note = dc_note(fleet, DC_SUBCLOUD, subcloud->name);
    json_t *view = json_object();
    json_put_int(view, "id", json_get_int(note, "id", 0));
    json_put_text(view, "name", subcloud->name);
    json_put_text(view, "description", json_get_text(subcloud->spec.json, "description"));
    json_put_text(
        view, "location",
        json_get_text_or(note, "location", json_get_text(subcloud->spec.labels, "location")));
    json_put_text(view, "software-version",
                  json_get_text_or(subcloud_poll_details(subcloud), "software_version",
                                   json_get_text(note, "release")));
    json_put_text(view, "management-state", management_names[subcloud->spec.management]);
    json_put_text(view, "availability-status", online_names[subcloud->health.online]);
    json_put_text(view, "deploy-status", "complete");
    json_put_text(view, "error-description",
                  subcloud_poll_error(subcloud) ? subcloud_poll_error(subcloud)
                                                : "No errors present");
    put_network(view, subcloud, json_object_get(note, "network"));
    json_put_int(view, "group_id", dc_id(fleet, DC_GROUP, subcloud->group->name));
    dc_put_times(view, note);
    json_put_text(view, "region-name", region);
    json_put_text(view, "region_name", region);
    json_put_text(view, "deploy_config_sync_status", "unknown");
    json_put_text(view, "sync_status", status_names[subcloud->sync]);
    return view;
}

json_t *dc_subcloud_view(const struct fleet *fleet, const void *subcloud)
{
    json_t *view = view_without_endpoints(fleet, subcloud);
    json_put(view, "endpoint_sync_status", view_endpoints(subcloud));
    return view;
}

int dc_answer_subclouds(struct request *request, const struct group *group, struct buf *out)
{
    struct dc_listing listing = {"subclouds", DC_SUBCLOUD, group,
                                 group ? view_without_endpoints : dc_subcloud_view,
                                 .shows_ids = true};
    return dc_rows_list(request, &listing, out);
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
    json_t *own = json_object_get(subcloud_poll_details(subcloud), "alarms");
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

static json_t *view_alarms(const struct fleet *fleet, const void *object)
{
    const struct subcloud *subcloud = object;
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
    static const struct dc_listing listing = {"alarm_summary", DC_SUBCLOUD, .view = view_alarms};
    return dc_rows_list(request, &listing, out);
}
