#include "probes/updates/manager.h"

#include "probes/package/apt_fix.h"
#include "probes/package/apt_pending.h"
#include "probes/package/apt_tool.h"
#include "probes/package/dnf_fix.h"
#include "probes/package/dnf_pending.h"
#include "probes/package/dpkg.h"
#include "probes/package/probe.h"
#include "probes/package/rpm_tool.h"

static const struct manager apt = {
    .prepare = apt_prepare,
    .describe_sources = apt_describe_sources,
    .refresh = apt_refresh,
    .find_pending = apt_find_pending,
    .upgrade = apt_upgrade,
};

static const struct manager dnf = {
    .prepare = rpm_prepare,
    .describe_sources = dnf_describe_sources,
    .refresh = dnf_refresh,
    .find_pending = dnf_find_pending,
    .upgrade = dnf_upgrade,
};

const struct manager *manager_find(const struct root *root, struct error *err)
{
    if (package_rpm_database(root))
        return &dnf;
    if (root_has(root, DPKG_STATUS))
        return &apt;
    error_set(err, NO_PACKAGE_DATABASE);
    return NULL;
}
