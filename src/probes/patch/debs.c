#include "probes/patch/debs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks/values/version.h"
#include "probes/frame/execute.h"
#include "probes/package/changes.h"
#include "probes/package/deb_file.h"
#include "probes/package/deb_save.h"
#include "probes/package/dpkg.h"
#include "probes/package/dpkg_tool.h"
#include "probes/package/tool.h"
#include "probes/patch/records.h"

struct patch_debs {
    struct fix_context *context;
    json_t *names;      /* The packages' paths in the payload, by their paths in PATCH_WORK. */
    json_t *to_install; /* The paths, for dpkg, of the packages that are not on hold. */
    json_t *planned;    /* What that will change, as deb_save() takes it. */
    int dpkg_lock;      /* Or -1. */
};

struct patch_debs *debs_new(struct fix_context *context)
{
    struct patch_debs *debs = NEW(struct patch_debs);
    *debs =
        (struct patch_debs){context, json_object(), json_array(), json_object(), .dpkg_lock = -1};
    return debs;
}

void debs_unlock(struct patch_debs *debs)
{
    if (debs->dpkg_lock >= 0)
        close(debs->dpkg_lock);
    debs->dpkg_lock = -1;
}

void debs_free(struct patch_debs *debs)
{
    debs_unlock(debs);
    json_decref(debs->names);
    json_decref(debs->to_install);
    json_decref(debs->planned);
    free(debs);
}

char *debs_add(struct patch_debs *debs, const char *name)
{
    char *place = xasprintf(PATCH_WORK "/%zu.deb", json_object_size(debs->names));
    json_put_text(debs->names, place, name);
    return place;
}

/* The dpkg command, to which the caller adds the packages. It asks no questions, and takes
 * no package back. */
static json_t *install_command(const struct root *root)
{
    return TOOL_ADD(dpkg_command(root), "--refuse-downgrade", "--refuse-hold", "--install");
}

struct deb {
    const char *name; /* In the patch. */
    const char *path; /* As dpkg finds it. */
    struct deb_identity is;
    char package[sizeof(struct deb_identity)]; /* NAME:ARCH */
};

static int describe(struct fix_context *context, struct deb *deb, struct error *err)
{
    if (deb_identify(context, deb->path, &deb->is, err) < 0)
        return error_prefix(err, "%s", deb->name);
    snprintf(deb->package, sizeof(deb->package), "%s:%s", deb->is.name, deb->is.arch);
    return 0;
}

/* dpkg installs a package that it is given by name, and erases its hold. Returns 1 if the package
 * is held and needs no change, 0 if it is not held, or -1. */
static int check_hold(const struct root *root, const struct deb *deb, struct error *err)
{
    /* A package may change between `all` and the native architecture. */
    char *native = xasprintf("%s:native", deb->is.name);
    json_t *facts = dpkg_look(root, text_equal(deb->is.arch, "all") ? native : deb->package, err);
    const char *version =
        json_get_text(json_array_get(json_object_get(facts, "installed"), 0), "version");

    int rc = facts || err->kind == ERROR_NOT_FOUND ? json_get_flag(facts, "held") : -1;
    if (rc > 0 &&
        (!version || version_compare(VERSION_DPKG, version, deb->is.version, VERSION_WHOLE) < 0))
        rc = error_set(
            err, "the package %s is on hold, and the patch would install %s; " DPKG_HOLD_ADVICE,
            deb->is.name, deb->is.version);
    json_decref(facts);
    free(native);
    return rc;
}

static int note_change(struct patch_debs *debs, const char *name, const char *arch,
                       const char *version, struct error *err)
{
    char *key = dpkg_key(debs->context, name, arch, err);
    if (key && (version || !json_object_get(debs->planned, key)))
        json_put_text(debs->planned, key, version);
    int rc = key ? 0 : -1;
    free(key);
    return rc;
}

/* dpkg's notices read "yes, will remove NAME[:ARCH] in favour of ...". */
static int note_removals(struct patch_debs *debs, const char *notices, struct error *err)
{
    int rc = 0;
    for (const char *at = notices; rc == 0 && (at = strstr(at, "will remove ")); at++) {
        char name[256], arch[64] = "";
        if (sscanf(at, "will remove %255[^ :]:%63s", name, arch) >= 1)
            rc = note_change(debs, name, arch, NULL, err);
    }
    return rc;
}

/* dpkg's notice reads "package NAME is on hold, not touching it". */
static int check_notices(const char *notices, const struct deb *deb, struct error *err)
{
    const char *end = strstr(notices, " is on hold");
    const char *space = end ? memrchr(notices, ' ', (size_t)(end - notices)) : NULL;
    if (!space)
        return 0;
    int length = (int)(end - space - 1);
    return error_set(err, "the package %.*s is on hold, and %s would remove it; " DPKG_HOLD_ADVICE,
                     length, space + 1, deb->package);
}

/* A package removes those that it conflicts with and replaces. dpkg would refuse that for a held
 * one, but only in mid-change, so have it rehearse. Other trouble is for the real run to report. */
static int check_removals(struct patch_debs *debs, const struct deb *deb, struct error *err)
{
    const struct probe_context *host = &debs->context->host;
    json_t *run = install_command(&host->root);
    json_array_append_new(run, json_string("--no-act"));
    json_array_append_new(run, json_text(deb->path));
    const char **argv = probe_read_argv(run);
    struct process_result result;
    int rc = probe_execute_any(host, argv, &result, err);
    free(argv);
    json_decref(run);
    if (rc < 0)
        return error_prefix(err, "dpkg");
    rc = check_notices(buf_text(&result.output), deb, err) < 0
             ? -1
             : note_removals(debs, buf_text(&result.errors), err);
    process_result_fini(&result);
    return rc;
}

static int prepare(struct patch_debs *debs, struct deb *deb, json_t *packages, struct error *err)
{
    const struct probe_context *host = &debs->context->host;
    if (describe(debs->context, deb, err) < 0)
        return -1;
    if (debs->dpkg_lock < 0 && (debs->dpkg_lock = dpkg_lock(debs->context, err)) < 0)
        return -1;
    int on_dpkg_hold = check_hold(&host->root, deb, err);
    if (on_dpkg_hold < 0 || (!on_dpkg_hold && check_removals(debs, deb, err) < 0))
        return -1;
    json_put_text(packages, deb->package, deb->is.version);
    if (on_dpkg_hold)
        return 0;
    json_array_append_new(debs->to_install, json_text(deb->path));
    return note_change(debs, deb->is.name, deb->is.arch, deb->is.version, err);
}

int debs_prepare(struct patch_debs *debs, json_t *packages, struct error *err)
{
    const char *place;
    json_t *name;
    json_object_foreach(debs->names, place, name) {
        char *path = root_outer_path(&debs->context->host.root, place, err);
        struct deb deb = {.name = json_string_value(name), .path = path};
        int rc = path ? prepare(debs, &deb, packages, err) : -1;
        free(path);
        if (rc < 0)
            return -1;
    }
    return 0;
}

/* dpkg passes over a package if a newer version is installed. */
static void drop_downgrades(json_t *planned, json_t *installed)
{
    const char *key;
    json_t *version;
    void *next;
    json_object_foreach_safe(planned, next, key, version) {
        const char *present = dpkg_version(json_object_get(installed, key));
        if (present && json_is_string(version) &&
            version_compare(VERSION_DPKG, present, json_string_value(version), VERSION_WHOLE) > 0)
            json_object_del(planned, key);
    }
}

int debs_save(struct patch_debs *debs, struct error *err)
{
    struct fix_context *context = debs->context;
    if (!saving_is_wanted(&context->saving) || json_array_size(debs->to_install) == 0)
        return 0;
    json_t *installed = dpkg_list(context, err);
    if (!installed)
        return changes_fall_short(context, err);
    drop_downgrades(debs->planned, installed);
    json_decref(installed);
    return deb_save(context, debs->planned, debs->to_install, err);
}

/* All packages go into one run, so that dpkg can order them by their dependencies. */
int debs_install(struct patch_debs *debs, struct error *err)
{
    if (json_array_size(debs->to_install) == 0)
        return 0;
    json_t *run = install_command(&debs->context->host.root);
    json_array_extend(run, debs->to_install);
    int rc = fix_execute_list(debs->context, "dpkg", run, err);
    json_decref(run);
    return rc;
}
