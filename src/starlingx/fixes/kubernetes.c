/* Upgrades of Kubernetes, and renewals of its root CA. */
#include <stdlib.h>
#include <string.h>

#include "checks/kubernetes.h"
#include "starlingx/fixes/fixes.h"
#include "starlingx/strategy/strategy.h"

#define UPGRADE_WORDS "upgrade to %s" /* For last_write. */

static const char *spec_text(const struct stx_op *op, const char *key)
{
    return json_get_text(op->fix->order.spec, key);
}

static const char *later_of(const char *best, const char *version)
{
    return !best || strverscmp(version, best) > 0 ? version : best;
}

/* The check may say v1.29, but VIM needs the very version that the subcloud has images for. */
static const char *latest_match(json_t *rows, const char *wanted, bool within_reach)
{
    const char *best = NULL;
    size_t i;
    json_t *row;
    json_array_foreach(rows, i, row) {
        const char *version = json_get_text_or(row, "version", "");
        if (kubernetes_version_matches(version, wanted) &&
            !(within_reach && text_equal(json_get_text(row, "state"), "unavailable")))
            best = later_of(best, version);
    }
    return best;
}

/* sysinv calls "available" what one upgrade can reach: only the next version in 22.12 and, up to
 * release 10, on more than one host. A goal beyond that takes a strategy for each version. */
static const char *step_towards(json_t *rows, const char *goal)
{
    const char *best = NULL;
    size_t i;
    json_t *row;
    json_array_foreach(rows, i, row) {
        const char *version = json_get_text_or(row, "version", "");
        if (text_equal(json_get_text(row, "state"), "available") && strverscmp(version, goal) < 0)
            best = later_of(best, version);
    }
    return best;
}

static void upgrade_to(struct stx_op *op, const char *version)
{
    char *upgrade = xasprintf(UPGRADE_WORDS, version);
    if (text_equal(upgrade, op->fix->last_write)) {
        fix_fail(op,
                 "VIM says that the %.60s is done, but it is still open; see "
                 "`system kube-upgrade-show` there",
                 upgrade);
    } else {
        json_put_text(op->fix->settings, "to-version", version);
        strategy_create(op);
    }
    free(upgrade);
}

static void take_versions(struct stx_op *op)
{
    const char *wanted = spec_text(op, "version");
    const char *begun = json_get_text(op->notes, "begun");
    const char *goal = latest_match(op->reply, wanted, false);
    const char *next = begun ? begun : latest_match(op->reply, wanted, true);
    if (goal && !next)
        next = step_towards(op->reply, goal);
    if (!goal || !next)
        fix_fail(op, "it offers no upgrade to Kubernetes %s; see `system kube-version-list`",
                 wanted);
    else if (strverscmp(next, goal) > 0)
        fix_fail(op, "it has begun an upgrade to Kubernetes %.40s, which is beyond %s", next,
                 wanted);
    else
        upgrade_to(op, next);
}

static void list_versions(struct stx_op *op, stx_step *next)
{
    stx_op_list(op, SERVICE_SYSINV, "/v1/kube_versions", "kube_versions", next);
}

/* VIM resumes an open upgrade whatever it is asked for, and clears away one that was aborted. */
static void take_upgrades(struct stx_op *op)
{
    json_t *upgrade = json_array_get(op->reply, 0);
    if (!text_equal(json_get_text(upgrade, "state"), "upgrade-aborted"))
        json_put_text(op->notes, "begun", json_get_text(upgrade, "to_version"));
    list_versions(op, take_versions);
}

static void choose_version(struct stx_op *op)
{
    stx_op_list(op, SERVICE_SYSINV, "/v1/kube_upgrade", "kube_upgrades", take_upgrades);
}

/* If the strategy did not reach its version, the audit after the fix says so. */
static void take_version_reached(struct stx_op *op)
{
    struct stx_fix *fix = op->fix;
    const char *active = json_get_text(json_list_find(op->reply, "state", "active"), "version");
    if (!active || kubernetes_version_matches(active, spec_text(op, "version")) ||
        !text_equal(active, json_get_text_or(fix->settings, "to-version", active))) {
        strategy_finish(op);
        return;
    }
    free(fix->last_write);
    fix->last_write = xasprintf(UPGRADE_WORDS, active);
    strategy_repeat(op);
}

static void go_on_to_next_version(struct stx_op *op)
{
    list_versions(op, take_version_reached);
}

void fix_kubernetes(struct stx_op *op)
{
    op->fix->strategy = "kube-upgrade";
    op->fix->prepare = choose_version;
    op->fix->follow_up = go_on_to_next_version;
    strategy_drive(op);
}

/* VIM resumes an open update with the certificate that this has, if it has one. */
static void take_root_updates(struct stx_op *op)
{
    static const char *const without_certificate[] = {"update-started", "update-aborted", NULL};
    const char *state = json_get_text(json_array_get(op->reply, 0), "state");
    if (state && text_find(without_certificate, state) < 0)
        fix_fail(op,
                 "an update of its root CA is open (%.60s) and has its certificate already; finish "
                 "that with a rollout that gives no subject or expiry date",
                 state);
    else
        strategy_create(op);
}

static void describe_root(struct stx_op *op)
{
    json_t *options = op->fix->order.options;
    json_t *subject = json_object_get(options, "root_subject");
    json_t *expiry = json_object_get(options, "root_expiry");
    if (subject)
        json_object_set(op->fix->settings, "subject", subject);
    if (expiry)
        json_object_set(op->fix->settings, "expiry-date", expiry);
    if (subject || expiry)
        stx_op_list(op, SERVICE_SYSINV, "/v1/kube_rootca_update", "kube_rootca_updates",
                    take_root_updates);
    else
        strategy_create(op);
}

void fix_kube_rootca(struct stx_op *op)
{
    op->fix->strategy = "kube-rootca-update";
    op->fix->prepare = describe_root;
    if (spec_text(op, "root"))
        fix_fail(op, "installing the given `root` would need its private key, which Muster "
                     "never holds; without `root`, the subcloud makes a new one of its own");
    else
        strategy_drive(op);
}
