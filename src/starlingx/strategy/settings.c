#include "starlingx/strategy/settings.h"

/* VIM's own limits on the worker hosts that it updates at once. A higher wish is lowered to them.
 */
#define PATCH_WORKERS_MAX 100
#define OTHER_WORKERS_MAX 10

static json_t *options_of(const struct stx_fix *fix)
{
    return fix->order.options;
}

/* VIM takes "parallel" for the storage hosts of a USM deployment, but quietly makes it "serial". */
static bool can_do_storage_in_parallel(const struct stx_fix *fix)
{
    return !text_equal(fix->strategy, "sw-upgrade");
}

static json_t *settings_for(const struct stx_fix *fix, int64_t workers)
{
    json_t *options = options_of(fix);
    bool parallel_storage =
        json_get_flag(options, "parallel_storage") && can_do_storage_in_parallel(fix);
    json_t *settings = json_copy(fix->settings);
    json_put_text(settings, "storage-apply-type", parallel_storage ? "parallel" : "serial");
    json_put_text(settings, "worker-apply-type", workers > 1 ? "parallel" : "serial");
    if (workers > 1) /* VIM refuses a limit of 1. */
        json_put_int(settings, "max-parallel-worker-hosts", workers);
    json_put_text(settings, "alarm-restrictions",
                  json_get_text_or(options, "alarm_restrictions", "relaxed"));
    return settings;
}

/* hosts_at_once says how many may be down together, so VIM's lower limit honours it too. */
json_t *strategy_settings(const struct stx_fix *fix)
{
    int64_t wanted = json_get_int(options_of(fix), "hosts_at_once", 1);
    int64_t limit = text_equal(fix->strategy, "sw-patch") ? PATCH_WORKERS_MAX : OTHER_WORKERS_MAX;
    return settings_for(fix, wanted < limit ? wanted : limit);
}

/* VIM shows only some of the settings again, and `release` as it took it: maybe in a list. Takes
 * over `settings`. */
static bool shows(json_t *strategy, json_t *settings)
{
    const char *key;
    json_t *value;
    bool same = true;
    json_object_foreach(settings, key, value) {
        json_t *shown = json_object_get(strategy, key);
        if (json_array_size(shown) == 1)
            shown = json_array_get(shown, 0);
        same &= !shown || json_is_null(shown) || json_equal(shown, value);
    }
    json_decref(settings);
    return same;
}

/* An older controller knew no option but hosts_at_once, and took one host at a time in spite of it.
 * A strategy that it started must still be followed after an upgrade of the controller. */
bool strategy_has_our_settings(const struct stx_fix *fix, json_t *strategy)
{
    bool may_be_older = fix->claim == CLAIM_RESUMED && json_object_size(options_of(fix)) <= 1;
    return shows(strategy, strategy_settings(fix)) ||
           (may_be_older && shows(strategy, settings_for(fix, 1)));
}

static void settle(struct stx_op *op, const char *default_action)
{
    struct stx_fix *fix = op->fix;
    json_put_text(fix->settings, "default-instance-action",
                  json_get_text_or(options_of(fix), "instance_action", default_action));
    fix->has_settings = true;
    op->continuation(op);
}

/* On a single host VIM refuses to migrate if it has this label, whether or not it has instances. */
static void take_labels(struct stx_op *op)
{
    json_t *label = json_list_find(op->reply, "label_key", "openstack-compute-node");
    if (!text_equal(json_get_text(label, "label_value"), "enabled"))
        settle(op, "migrate");
    else if (text_equal(json_get_text(options_of(op->fix), "instance_action"), "migrate"))
        fix_fail(op, "it runs OpenStack on a single host, so instances cannot migrate; use the "
                     "instance action stop-start, or give none");
    else
        settle(op, "stop-start");
}

static void take_hosts(struct stx_op *op)
{
    const struct stx_fix *fix = op->fix;
    if (json_get_flag(options_of(fix), "parallel_storage") && !can_do_storage_in_parallel(fix) &&
        json_list_find(op->reply, "personality", "storage"))
        fix_fail(op, "VIM deploys a USM release to one storage host at a time; start the "
                     "rollout without parallel storage");
    else if (json_array_size(op->reply) == 1)
        stx_op_list_of_host(op, json_array_get(op->reply, 0), "labels", take_labels);
    else
        settle(op, "migrate");
}

void strategy_choose_settings(struct stx_op *op, stx_step *next)
{
    op->continuation = next;
    if (text_equal(op->fix->strategy, "kube-rootca-update")) /* It locks no host. */
        settle(op, "migrate");
    else
        stx_op_list(op, SERVICE_SYSINV, "/v1/ihosts", "ihosts", take_hosts);
}
