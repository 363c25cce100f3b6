/* Upgrades of Kubernetes, and renewals of its root CA. */
#include <string.h>

#include "checks/kinds.h"
#include "starlingx/fix.h"

static const char *spec_text(const struct errand *errand, const char *key)
{
    return json_get_text(json_object_get(errand->fix->order, "spec"), key);
}

/* The check may say v1.29, but VIM needs the very version that the subcloud has images for. */
static void take_versions(struct errand *errand)
{
    const char *wanted = spec_text(errand, "version"), *best = NULL;
    size_t i;
    json_t *row;
    json_array_foreach(errand->reply, i, row) {
        const char *version = json_get_text_or(row, "version", "");
        if (kubernetes_version_matches(version, wanted) &&
            !text_equal(json_get_text(row, "state"), "unavailable") &&
            (!best || strverscmp(version, best) > 0))
            best = version;
    }
    if (!best) {
        fix_fail(errand, "it offers no upgrade to Kubernetes %s; see `system kube-version-list`",
                 wanted);
        return;
    }
    json_put_text(errand->fix->settings, "to-version", best);
    strategy_create(errand);
}

static void choose_version(struct errand *errand)
{
    errand_list(errand, SERVICE_SYSINV, "/v1/kube_versions", "kube_versions", take_versions);
}

void fix_kubernetes(struct errand *errand)
{
    errand->fix->strategy = "kube-upgrade";
    errand->fix->prepare = choose_version;
    strategy_drive(errand);
}

void fix_kube_rootca(struct errand *errand)
{
    errand->fix->strategy = "kube-rootca-update";
    errand->fix->prepare = strategy_create;
    if (spec_text(errand, "root"))
        fix_fail(errand, "installing the given `root` would need its private key, which Muster "
                         "never holds; without `root`, the subcloud makes a new one of its own");
    else
        strategy_drive(errand);
}
