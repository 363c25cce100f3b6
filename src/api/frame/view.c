#include "api/frame/view.h"

const char *const online_names[] = {"offline", "online", NULL};
const char *const locked_names[] = {"unlocked", "locked", NULL};

json_t *view_counts(const char *const *names, const size_t *counts)
{
    json_t *view = json_object();
    for (size_t i = 0; names[i]; i++)
        json_put_int(view, names[i], (int64_t)counts[i]);
    return view;
}

json_t *view_labels(json_t *labels)
{
    return labels ? json_incref(labels) : json_object();
}

json_t *view_entry(const struct entry *entry, const char *name_key, const char *const *keys)
{
    json_t *view = json_object();
    json_put_text(view, name_key, entry->name);
    for (; *keys; keys++)
        json_put(view, *keys, json_incref(json_object_get(entry->body, *keys)));
    return view;
}

json_t *view_audit(const struct audit *audit, const struct explanation *explanation)
{
    enum status last = explanation->last_known.status;
    json_t *view = json_object();
    json_put_text(view, "status", status_names[explanation->status]);
    json_put_text(view, "reason", explanation->reason);
    json_put_text(view, "host", audit->host ? audit->host->name : NULL);
    json_put(view, "observed_at", json_time(explanation->observed_wall_ms));
    json_put_text(view, "last_known", last == STATUS_UNKNOWN ? NULL : status_names[last]);
    return view;
}

enum status host_sync(const struct host *host)
{
    enum status worst = host->target.audits.count > 0 ? STATUS_IN_SYNC : STATUS_UNKNOWN;
    INDEX_FOREACH(const struct audit, audit, &host->target.audits) {
        if (audit->status > worst)
            worst = audit->status;
    }
    return worst;
}

static json_t *view_networks(const struct host_health *health)
{
    static const char *const states[] = {[HEARING_GOOD] = "good",
                                         [HEARING_WEAK] = "weak",
                                         [HEARING_MISSING] = "missing",
                                         [HEARING_LOST] = "lost"};
    json_t *networks = json_array();
    for (size_t i = 0; i < health->track_count; i++) {
        const struct track *track = &health->tracks[i];
        bool unheard = track->trouble == HEARING_GOOD && !track->heard_wall_ms;
        json_t *view = json_object();
        json_put_text(view, "name", track->network);
        json_put_text(view, "state", unheard ? "unknown" : states[track->trouble]);
        json_put(view, "last_heard_at", json_time(track->heard_wall_ms));
        json_array_append_new(networks, view);
    }
    return networks;
}

static size_t count_standing(const struct host *host)
{
    size_t count = 0;
    for (const struct probe_set *set = host->target.probe_sets; set; set = set->next)
        count += set->members;
    return count;
}

json_t *view_host(const struct core *core, const struct host *host, bool for_admin)
{
    const struct link *link = host->link;
    const char *peer = link ? link->peer : NULL;
    json_t *view = json_object();
    json_put_text(view, "name", host->name);
    json_put(view, "aliases", host->spec.aliases ? json_incref(host->spec.aliases) : json_array());
    json_put_text(view, "subcloud", host->subcloud->name);
    json_put_text(view, "address", host->spec.address ? host->spec.address : peer);
    json_put(view, "labels", view_labels(host->spec.labels));
    if (for_admin)
        json_put(view, "vars", view_labels(host->spec.vars));
    json_put_text(view, "admin", locked_names[host->spec.locked]);
    json_put_text(view, "availability", availability_names[host->health.availability]);
    json_put(view, "reasons", health_reasons(core, host));
    json_put(view, "networks", view_networks(&host->health));
    json_put_text(view, "sync", status_names[host_sync(host)]);
    json_put_flag(view, "joined", host->spec.key != NULL);
    json_put_flag(view, "connected", link != NULL);
    json_put_flag(view, "read_only", link && link->read_only);
    json_put_text(view, "version", link ? link->version : NULL);
    json_put_int(view, "audits", (int64_t)host->target.audits.count);
    json_put_int(view, "standing_audits", (int64_t)count_standing(host));
    json_put(view, "last_heard_at", json_time(host->health.heard_wall_ms));
    return view;
}

const char *const subcloud_state_names[] = {"offline", "host-trouble", "out-of-sync", "unknown",
                                            "in-sync", "unmanaged",    NULL};

enum subcloud_state subcloud_state(const struct subcloud *subcloud)
{
    if (subcloud->spec.management == MANAGEMENT_UNMANAGED)
        return STATE_UNMANAGED;
    if (!subcloud->health.online)
        return STATE_OFFLINE;
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        enum availability availability = host->health.availability;
        if (availability == AVAILABILITY_DEGRADED || availability == AVAILABILITY_FAILED)
            return STATE_HOST_TROUBLE;
    }
    return subcloud->sync == STATUS_OUT_OF_SYNC ? STATE_OUT_OF_SYNC
           : subcloud->sync == STATUS_IN_SYNC   ? STATE_IN_SYNC
                                                : STATE_UNKNOWN;
}
