#include "starlingx/services/release.h"

#include <string.h>

/* From this release on, sw-patch is an empty shell or gone, and so are sysinv's upgrades. Before
 * it, USM is unfinished. */
#define FIRST_USM_RELEASE "24.09"

const char *release_in_reply(struct stx_op *op)
{
    const char *version = json_get_text(json_array_get(op->reply, 0), "software_version");
    if (!version)
        stx_op_fail_for_key(op, "software_version");
    return version;
}

bool release_has_usm(const char *release)
{
    return strverscmp(release, FIRST_USM_RELEASE) >= 0;
}

static void found(struct stx_op *op, bool is_usm)
{
    json_put_flag(op->notes, "is_usm", is_usm);
    op->continuation(op);
}

static void choose_by_release(struct stx_op *op)
{
    const char *release = release_in_reply(op);
    if (release)
        found(op, release_has_usm(release));
}

static void choose_by_catalog(struct stx_op *op)
{
    char *const *addresses = op->catalog.addresses;
    if (addresses[SERVICE_USM] && addresses[SERVICE_PATCHING])
        stx_op_list(op, SERVICE_SYSINV, "/v1/isystems", "isystems", choose_by_release);
    else
        found(op, addresses[SERVICE_USM] != NULL);
}

void patch_service_find(struct stx_op *op, stx_step *next)
{
    op->continuation = next;
    stx_op_log_in(op, choose_by_catalog);
}

bool patch_service_is_usm(const struct stx_op *op)
{
    return json_get_flag(op->notes, "is_usm");
}
