#include "core/rollout/starlingx_options.h"

#include <string.h>

#include "core/model/state.h"
#include "core/spec/starlingx.h"

static bool any_check_takes(const struct core *core, const struct rollout *rollout, bool of_root)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct check *check = index_find(&core->fleet.checks, rollout->tasks[i].check);
        const struct starlingx_traits *traits = check->spec.kind->starlingx;
        if (traits && (of_root ? traits->makes_root : traits->updates_hosts))
            return true;
    }
    return false;
}

static int check_options(const struct core *core, const struct rollout *rollout, json_t *options,
                         struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach(options, key, value) {
        bool of_root = strncmp(key, "root_", strlen("root_")) == 0;
        if (!any_check_takes(core, rollout, of_root))
            return error_invalid(err, "%s means nothing to these checks; it is for %s", key,
                                 of_root ? "kube-rootca" : "patches, kubernetes and kube-rootca");
    }
    const char *day = json_get_text(options, "root_expiry");
    int64_t ends_wall_ms;
    if (day && starlingx_options_read_day(day, &ends_wall_ms, err) == 0 &&
        ends_wall_ms < core->now.wall_ms + DAY_MS)
        return error_invalid(err, "root_expiry must be at least a day from now, and %s is not",
                             day);
    return 0;
}

static bool has_polled_step(const struct lane *lane)
{
    if (!lane)
        return false;
    INDEX_FOREACH(const struct step, step, &lane->steps) {
        if (!step->host)
            return true;
    }
    return false;
}

int starlingx_options_validate(const struct core *core, const struct rollout *rollout,
                               struct error *err)
{
    json_t *options = json_object_get(rollout->stored.json, "site_options");
    bool any_polled = false;
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes)
        any_polled |= has_polled_step(lane);
    if (json_object_size(options) > 0 && !any_polled)
        return error_invalid(err, "%s is for StarlingX subclouds, and this rollout has none",
                             json_object_iter_key(json_object_iter(options)));
    if (check_options(core, rollout, options, err) < 0)
        return -1;

    const char *name;
    json_object_foreach(json_object_get(rollout->stored.json, "site_options_by_subcloud"), name,
                        options) {
        if (!has_polled_step(index_find(&rollout->lanes, name)))
            return error_invalid(err,
                                 "%.100s has options, but is no StarlingX subcloud of this "
                                 "rollout",
                                 name);
        if (check_options(core, rollout, options, err) < 0)
            return -1;
    }
    return 0;
}

json_t *starlingx_options_for(const struct rollout *rollout, const char *subcloud)
{
    json_t *record = rollout->stored.json;
    json_t *own = json_object_get(json_object_get(record, "site_options_by_subcloud"), subcloud);
    json_t *options =
        json_pack("{sI}", "hosts_at_once", (json_int_t)rollout->stored.policy.hosts_at_once);
    json_object_update(options, own ? own : json_object_get(record, "site_options"));
    return options;
}
