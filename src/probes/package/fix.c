#include "probes/package/fix.h"

#include "checks/package.h"
#include "probes/fs/saved_paths.h"
#include "probes/package/apt_fix.h"
#include "probes/package/deb_undo.h"
#include "probes/package/dnf_fix.h"
#include "probes/package/probe.h"
#include "probes/package/rpm_undo.h"

int package_fix(struct fix_context *context, json_t *input, struct error *err)
{
    const struct root *root = &context->host.root;
    context->saving.untouched = true; /* Until a package manager is let loose. */
    if (package_spec_check(input, err) < 0)
        return -1;
    int rc =
        package_rpm_database(root) ? dnf_fix(context, input, err) : apt_fix(context, input, err);
    saved_paths_seal(&context->saving, root);
    return rc;
}

static bool is_rpm(json_t *entry)
{
    return text_equal(json_get_text(entry, "manager"), "rpm");
}

int package_undo_check(struct fix_context *context, json_t *entry, struct error *err)
{
    return is_rpm(entry) ? rpm_undo_check(context, entry, err)
                         : deb_undo_check(context, entry, err);
}

int package_undo_restore(struct fix_context *context, json_t *entry, struct error *err)
{
    return is_rpm(entry) ? rpm_undo_restore(context, entry, err)
                         : deb_undo_restore(context, entry, err);
}

int package_undo_finish(struct fix_context *context, json_t *entry, struct error *err)
{
    return is_rpm(entry) ? 0 : deb_undo_finish(context, entry, err);
}
