#include "core/draft/request.h"

#include "core/draft/check_order.h"
#include "core/rollout/target.h"
#include "core/spec/starlingx.h"

static const struct field fields[] = {
    {.name = "checks", .type = FIELD_LIST},
    {.name = "all", .type = FIELD_FLAG},
    {.name = "select", .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY},
    {.name = "policy", .type = FIELD_TEXT},
    {.name = "plan", .type = FIELD_TEXT},
    {.name = "canary", .type = FIELD_COUNT, .max = ROLLOUT_LIMIT_MAX},
    {.name = "force", .type = FIELD_FLAG},
    {.name = "prestage", .type = FIELD_FLAG},
    {.name = "finalize", .type = FIELD_FLAG},
    {.name = "site_options", .type = FIELD_MAPPING, .fields = starlingx_option_fields},
    {.name = "site_options_by_subcloud",
     .type = FIELD_ANY,
     .check = starlingx_options_read_by_subcloud},
    {0},
};

/* A rollout that uses none of these keys behaves as it did before there were policies. `plan` is
 * not among them, or a start would differ from its own dry run. */
static const char *const policy_era_request_keys[] = {
    "policy",         "all",           "waves",  "first", "soak", "undo",
    "confirm_within", "min_available", "before", "after", NULL};
static const char *const policy_era_check_keys[] = {"undo", "reboot", "needs", "enforce", NULL};

/* These mean nothing to a rollout that only prestages or finalizes. */
static const char *const trial_keys[] = {"soak", "undo", "min_available", "before", "after", NULL};

static bool has_any(const json_t *object, const char *const *keys)
{
    for (; *keys; keys++) {
        if (json_object_get(object, *keys))
            return true;
    }
    return false;
}

static bool is_whole(const json_t *record)
{
    return !json_get_flag(record, "prestage") && !json_get_flag(record, "finalize");
}

static int check_keys(json_t *record, struct error *err)
{
    struct policy asked = policy_spec_decode(record);
    bool all = json_get_flag(record, "all");
    if (!all && !json_object_get(record, "checks"))
        return error_invalid(err, "the key \"checks\" is missing");
    if (all && json_array_size(json_object_get(record, "checks")) > 0)
        return error_invalid(err, "name the checks or ask for all, but not both");
    if (all && !is_whole(record))
        return error_invalid(err, "name the checks to prestage or finalize");
    if (asked.waves && json_get_int(record, "canary", 0) > 0)
        return error_invalid(err,
                             "give canaries or waves, but not both: canaries are a first wave");
    if (!is_whole(record) &&
        (asked.undo || asked.soak_ms || asked.min_available || asked.before || asked.after))
        return error_invalid(err, "a rollout that only prestages or finalizes has no soak, undo, "
                                  "hooks or min_available");
    return 0;
}

static int apply_policy(const struct fleet *fleet, json_t *record, bool for_operator,
                        struct error *err)
{
    const char *name = json_get_text(record, "policy"), *key;
    const struct entry *policy = name ? fleet_entry(&fleet->policies, "policy", name, err)
                                 : for_operator && is_whole(record)
                                     ? index_find(&fleet->policies, DEFAULT_POLICY)
                                     : NULL;
    if (!policy)
        return name ? -1 : 0;
    json_put_text(record, "policy", policy->name);
    json_t *value;
    json_object_foreach(policy->body, key, value) {
        bool overridden = json_object_get(record, key) ||
                          (text_equal(key, "waves") && json_get_int(record, "canary", 0) > 0);
        if (!overridden && (is_whole(record) || text_find(trial_keys, key) < 0))
            json_object_set(record, key, value);
    }
    return 0;
}

static bool has_drifted(const struct target *target, const struct check *check)
{
    const struct audit *audit = task_audit(target, &(struct task){.check = check->name});
    return audit && audit->status == STATUS_OUT_OF_SYNC;
}

static bool has_drifted_in(const struct subcloud *subcloud, const struct check *check,
                           const struct selector *selector)
{
    const struct rollup *rollup = index_find(&subcloud->rollups, check->name);
    if (!rollup || rollup->status != STATUS_OUT_OF_SYNC ||
        subcloud->spec.management != MANAGEMENT_MANAGED)
        return false;
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (has_drifted(&host->target, check) && host_is_selected(host, selector))
            return true;
    }
    return subcloud_is_polled(subcloud) && has_drifted(&subcloud->target, check) &&
           subcloud_is_selected(subcloud, selector);
}

static bool needs_fixing(const struct fleet *fleet, const struct check *check,
                         const struct selector *selector)
{
    struct error ignored;
    if (check->subclouds[STATUS_OUT_OF_SYNC] == 0 ||
        check_spec_require_fix(&check->spec, check->name, &ignored) < 0)
        return false;
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        if (has_drifted_in(subcloud, check, selector))
            return true;
    }
    return false;
}

static bool watches_any(const struct fleet *fleet, const struct check *check, const json_t *names)
{
    for (size_t i = 0; check->spec.kind->watch_key && i < json_array_size(names); i++) {
        if (check_watches(check,
                          index_find(&fleet->checks, json_string_value(json_array_get(names, i)))))
            return true;
    }
    return false;
}

/* A service that watches one of the files is about to go out of sync, and a file that no service
 * has read proves nothing in its soak. So `all` takes those services too. */
static json_t *list_all(const struct fleet *fleet, const struct selector *selector)
{
    json_t *names = json_array();
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (needs_fixing(fleet, check, selector))
            json_array_append_new(names, json_string(check->name));
    }
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (watches_any(fleet, check, names) && !json_list_has(names, check->name))
            json_array_append_new(names, json_string(check->name));
    }
    return names;
}

static int choose_all(const struct fleet *fleet, json_t *record, struct error *err)
{
    struct selector *selector;
    if (selector_parse(json_get_text(record, "select"), &selector, err) < 0)
        return -1;
    int rc = 0;
    if (selector && !fleet_selects_any(fleet, selector))
        rc = error_as(err, ERROR_NOT_FOUND, "nothing matched: the selector matches no host");
    else
        json_put(record, "checks", list_all(fleet, selector));
    selector_free(selector);
    return rc;
}

static int order_checks(const struct fleet *fleet, json_t *record, struct error *err)
{
    const json_t *names = json_object_get(record, "checks");
    bool by_policy = has_any(record, policy_era_request_keys);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct check *check =
            fleet_check(fleet, json_string_value(json_array_get(names, i)), err);
        if (!check)
            return -1;
        by_policy |= has_any(check->spec.json, policy_era_check_keys);
    }
    if (by_policy) {
        json_put(record, "checks", checks_in_order(fleet, names));
        json_put_flag(record, "by_policy", true);
    }
    return 0;
}

json_t *request_read(const struct fleet *fleet, json_t *written, bool for_operator,
                     struct error *err)
{
    json_t *record = schema_read(written, fields, policy_fields, err);
    if (record && check_keys(record, err) == 0 &&
        apply_policy(fleet, record, for_operator, err) == 0 &&
        (!json_get_flag(record, "all") || choose_all(fleet, record, err) == 0) &&
        order_checks(fleet, record, err) == 0)
        return record;
    json_decref(record);
    return NULL;
}
