/* All that can fail without harm comes first: the plan, the download and the saved copies. Only
 * then does apt-get change anything, and it needs no network for that. */
#include "probes/package/apt_fix.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks/package.h"
#include "probes/package/apt_plan.h"
#include "probes/package/apt_tool.h"
#include "probes/package/changes.h"
#include "probes/package/deb_save.h"
#include "probes/package/dpkg.h"
#include "probes/package/dpkg_tool.h"
#include "probes/package/lock.h"
#include "probes/package/pending.h"
#include "probes/package/tool.h"
#include "sys/file.h"

/* Returns 1 if the check is met, and 0 if there is work to do and no hold forbids it. */
static int is_met(const struct root *root, json_t *spec, struct error *err)
{
    const char *name = json_get_text(spec, "name");
    json_t *facts = dpkg_look(root, name, err);
    int rc = facts ? package_is_in_sync(spec, facts) : -1;
    if (rc == 0 && json_get_flag(facts, "held"))
        rc = error_set(err, "the package %s is on hold; " DPKG_HOLD_ADVICE, name);
    json_decref(facts);
    return rc;
}

/* A name with no architecture stands for every installed copy, as it does in the probe. */
static int find_targets(struct apt_plan *plan, struct error *err)
{
    char *text = xstrdup(json_get_text(plan->spec, "name")), *arch = text;
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *name = strsep(&arch, ":"), *key;
    bool any_arch = !arch || text_equal(arch, "any");
    json_t *package;
    json_object_foreach(plan->installed, key, package) {
        if (any_arch && text_equal(json_get_text(package, "name"), name) && dpkg_version(package))
            json_put_flag(plan->targets, key, true);
    }
    char *own_key = any_arch || text_equal(arch, "native")
                        ? xstrdup(name)
                        : dpkg_key(plan->context, name, arch, err);
    if (own_key && json_object_size(plan->targets) == 0)
        json_put_flag(plan->targets, own_key, true);
    int rc = own_key ? 0 : -1;
    free(own_key);
    free(text);
    return rc;
}

static int plan_and_download(struct apt_plan *plan, bool fresh, struct error *err)
{
    if (apt_lock_lists(plan->context, &plan->lists_lock, err) < 0 ||
        apt_plan_make(plan, fresh, err) < 0 ||
        package_lock_await(plan->context, APT_ARCHIVES "/lock", err) < 0)
        return -1;
    if (json_get_flag(plan->spec, "absent"))
        return 0;
    json_t *command = apt_plan_command(plan, "-qqd"); /* Only download, and say only what fails. */
    if (tool_run(plan->context, command, err) < 0)
        return error_prefix(err, "cannot download %s", json_get_text(plan->spec, "name"));
    return 0;
}

/* A refresh is costly on a thin line, so the lists that the host has are tried first. */
static int plan_with_any_lists(struct apt_plan *plan, struct error *err)
{
    if (plan_and_download(plan, false, err) == 0)
        return 0;
    if (err->kind == ERROR_UNAVAILABLE || err->kind == ERROR_CONFLICT ||
        json_get_flag(plan->spec, "absent"))
        return -1;
    apt_unlock_lists(&plan->lists_lock);
    /* One source that is down fails the refresh, though another may have all that we need. */
    bool refreshed = apt_refresh(plan->context, err) == 0;
    if (!refreshed && err->kind == ERROR_UNAVAILABLE)
        return -1;
    if (plan_and_download(plan, true, err) == 0)
        return 0;
    return refreshed ? -1 : error_prefix(err, "apt-get update failed, and with the lists at hand");
}

/* apt takes whatever it is told by name for the operator's own choice. Returns those of them that
 * are only dependencies, and must be marked as such afterwards. */
static json_t *named_dependencies(const struct apt_plan *plan, struct error *err)
{
    if (json_object_size(plan->asked) == json_object_size(plan->targets))
        return json_object();
    json_t *automatic = apt_automatic(plan->context, err), *value;
    if (!automatic)
        return NULL;
    json_t *dependencies = json_object();
    const char *key;
    json_object_foreach(plan->asked, key, value) {
        bool is_new = !dpkg_version(json_object_get(plan->installed, key));
        if (!json_object_get(plan->targets, key) && (is_new || json_object_get(automatic, key)))
            json_put_flag(dependencies, key, true);
    }
    json_decref(automatic);
    return dependencies;
}

static int save(const struct apt_plan *plan, struct error *err)
{
    if (!saving_is_wanted(&plan->context->saving))
        return 0;
    json_t *debs = apt_locate_downloads(plan->context, plan->changes, err);
    int rc = debs ? deb_save(plan->context, plan->changes, debs, err)
                  : changes_fall_short(plan->context, err);
    json_decref(debs);
    return rc;
}

static int carry_out(struct apt_plan *plan, struct error *err)
{
    json_t *dependencies = named_dependencies(plan, err);
    int rc = dependencies ? save(plan, err) : -1;
    if (rc == 0) {
        plan->context->saving.untouched = false;
        rc = tool_run(plan->context, apt_plan_command(plan, NULL), err);
    }
    if (rc == 0)
        rc = apt_mark(plan->context, "auto", dependencies, err);
    json_decref(dependencies);
    return rc;
}

/* `plan` has its context and its spec, and any updates. */
static int change(struct apt_plan plan, bool has_targets, struct error *err)
{
    plan.installed = dpkg_list(plan.context, err);
    plan.targets = json_object();
    plan.lists_lock = -1;
    bool done = plan.installed && apt_prepare(plan.context, err) == 0 &&
                (!has_targets || find_targets(&plan, err) == 0) &&
                plan_with_any_lists(&plan, err) == 0 && carry_out(&plan, err) == 0;
    apt_unlock_lists(&plan.lists_lock);
    apt_plan_fini(&plan);
    json_decref(plan.targets);
    json_decref(plan.installed);
    return done ? 0 : -1;
}

static int any_is_unfinished(struct fix_context *context, struct error *err)
{
    json_t *installed = dpkg_list(context, err), *package;
    int rc = installed ? 0 : -1;
    const char *key;
    json_object_foreach(installed, key, package)
        rc |= dpkg_is_unfinished(package);
    json_decref(installed);
    return rc;
}

/* Finish what a crash has cut short. If that fails, the change that we came for may be the cure. */
static int repair(struct fix_context *context, json_t *spec, struct error *err)
{
    int rc = dpkg_was_interrupted(&context->host.root) ? 1 : any_is_unfinished(context, err);
    if (rc <= 0)
        return rc;
    context->saving.untouched = false;
    json_t *command = TOOL_ADD(dpkg_command(&context->host.root), "--configure", "--pending");
    rc = tool_run(context, command, err);
    /* The crash may have come before some package, or what it depends on, was unpacked. */
    if (!json_get_flag(spec, "absent") && any_is_unfinished(context, err) > 0)
        rc = change((struct apt_plan){.context = context, .spec = spec}, false, err);
    return rc < 0 && err->kind == ERROR_UNAVAILABLE ? -1 : 0;
}

int apt_fix(struct fix_context *context, json_t *spec, struct error *err)
{
    const struct root *root = &context->host.root;
    int lock = dpkg_lock(context, err);
    if (lock < 0)
        return -1;
    /* Whoever had the lock may have done our work, and so may the repair. */
    int met = is_met(root, spec, err);
    if (met == 0)
        met = repair(context, spec, err) < 0 ? -1 : is_met(root, spec, err);
    if (met == 0)
        met = change((struct apt_plan){.context = context, .spec = spec}, true, err);
    return fd_close_after(lock, met < 0 ? -1 : 0);
}

int apt_upgrade(struct fix_context *context, json_t *updates, struct error *err)
{
    int lock = dpkg_lock(context, err);
    if (lock < 0)
        return -1;
    json_t *spec = json_pack("{ss}", "name", PENDING_NAME);
    struct apt_plan plan = {.context = context, .spec = spec, .updates = updates};
    int rc = repair(context, spec, err) < 0 ? -1 : change(plan, false, err);
    json_decref(spec);
    return fd_close_after(lock, rc);
}
