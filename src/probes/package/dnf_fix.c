/* As with apt, the plan, the download and the saved copies come before any change. */
#include "probes/package/dnf_fix.h"

#include "checks/package.h"
#include "probes/package/dnf_plan.h"
#include "probes/package/pending.h"
#include "probes/package/probe.h"
#include "probes/package/rpm_save.h"
#include "probes/package/rpm_tool.h"
#include "probes/package/tool.h"

static int plan_and_download(struct dnf_plan *plan, bool fresh, struct error *err)
{
    if (dnf_plan_make(plan, fresh, err) < 0)
        return -1;
    if (json_get_flag(plan->spec, "absent") || json_object_size(plan->changes) == 0)
        return 0;
    if (tool_run(plan->context, dnf_plan_command(plan, "--assumeyes", "--downloadonly"), err) < 0)
        return error_prefix(err, "cannot download %s", json_get_text(plan->spec, "name"));
    return 0;
}

static int plan_with_any_lists(struct dnf_plan *plan, struct error *err)
{
    if (plan_and_download(plan, false, err) == 0)
        return 0;
    if (err->kind == ERROR_UNAVAILABLE || json_get_flag(plan->spec, "absent"))
        return -1;
    return plan_and_download(plan, true, err);
}

static int carry_out(struct dnf_plan *plan, struct error *err)
{
    struct fix_context *context = plan->context;
    if (rpm_save(context, plan->installed, plan->changes, err) < 0 || rpm_prepare(context, err) < 0)
        return -1;
    context->saving.untouched = false;
    return tool_run(context, dnf_plan_command(plan, "--assumeyes", NULL), err);
}

/* `plan` has its context and its spec, and any updates. */
static int change(struct dnf_plan plan, struct error *err)
{
    plan.installed = rpm_list(plan.context, err);
    int rc = plan.installed ? plan_with_any_lists(&plan, err) : -1;
    if (rc == 0 && json_object_size(plan.changes) > 0)
        rc = carry_out(&plan, err);
    dnf_plan_fini(&plan);
    json_decref(plan.installed);
    return rc;
}

int dnf_fix(struct fix_context *context, json_t *spec, struct error *err)
{
    /* Whoever had the lock may have done our work. */
    json_t *facts = rpm_prepare(context, err) < 0 ? NULL : package_look(&context->host, spec, err);
    int met = facts ? package_is_in_sync(spec, facts) : -1;
    json_decref(facts);
    if (met != 0)
        return met < 0 ? -1 : 0;
    return change((struct dnf_plan){.context = context, .spec = spec}, err);
}

int dnf_upgrade(struct fix_context *context, json_t *updates, struct error *err)
{
    json_t *spec = json_pack("{ss}", "name", PENDING_NAME);
    struct dnf_plan plan = {.context = context, .spec = spec, .updates = updates};
    int rc = rpm_prepare(context, err) < 0 ? -1 : change(plan, err);
    json_decref(spec);
    return rc;
}
