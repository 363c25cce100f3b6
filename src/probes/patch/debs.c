#include "probes/patch/debs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks/version.h"
#include "probes/frame/execute.h"
#include "probes/package/dpkg.h"
#include "probes/package/dpkg_lock.h"
#include "probes/patch/records.h"

/* dpkg refuses to work without the sbin folders, which an agent's PATH may lack. */
#define DPKG_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

#define ADVICE "`apt-mark unhold` releases it"

struct patch_debs {
    struct fix_context *context;
    json_t *names;      /* The packages' paths in the payload, by their paths in PATCH_WORK. */
    json_t *to_install; /* The paths, for dpkg, of the packages that are not on hold. */
    int dpkg_lock;      /* Or -1. */
};

struct patch_debs *debs_new(struct fix_context *context)
{
    struct patch_debs *debs = NEW(struct patch_debs);
    *debs = (struct patch_debs){context, json_object(), json_array(), .dpkg_lock = -1};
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
static json_t *dpkg_command(const struct root *root)
{
    json_t *run = json_pack("[sssssssss]", "env", DPKG_PATH, DPKG_FRONTEND_LOCKED,
                            "DEBIAN_FRONTEND=noninteractive", "dpkg", "--refuse-downgrade",
                            "--refuse-hold", "--force-confdef", "--force-confold");
    if (!text_equal(root->path, "/"))
        json_array_append_new(run, json_sprintf("--root=%s", root->path));
    json_array_append_new(run, json_string("--install"));
    return run;
}

struct deb {
    const char *name; /* In the patch. */
    const char *path; /* As dpkg finds it. */
    char package[256], version[256];
};

static int describe(const struct probe_context *host, struct deb *deb, struct error *err)
{
    const char *const argv[] = {"dpkg-deb", "--showformat=${Package}:${Architecture} ${Version}",
                                "--show", deb->path, NULL};
    struct process_result result;
    if (probe_execute(host, "dpkg-deb", argv, &result, err) < 0)
        return error_prefix(err, "%s", deb->name);
    char line[sizeof(deb->package) + sizeof(deb->version)];
    text_clean(line, sizeof(line), buf_text(&result.output), result.output.length);
    process_result_fini(&result);
    if (sscanf(line, "%255s %255s", deb->package, deb->version) != 2)
        return error_set(err, "%s is not a Debian package", deb->name);
    return 0;
}

/* dpkg installs a package that it is given by name, and erases its hold. Returns 1 if the package
 * is held and needs no change, 0 if it is not held, or -1. */
static int check_hold(const struct root *root, const struct deb *deb, struct error *err)
{
    /* A package may change between `all` and the native architecture. */
    char *name = xstrndup(deb->package, strcspn(deb->package, ":"));
    char *native = xasprintf("%s:native", name);
    bool is_for_all = text_equal(deb->package + strlen(name), ":all");
    json_t *facts = dpkg_look(root, is_for_all ? native : deb->package, err);
    const char *version =
        json_get_text(json_array_get(json_object_get(facts, "installed"), 0), "version");

    int rc = facts || err->kind == ERROR_NOT_FOUND ? json_get_flag(facts, "held") : -1;
    if (rc > 0 &&
        (!version || version_compare(VERSION_DPKG, version, deb->version, VERSION_WHOLE) < 0))
        rc = error_set(err, "the package %s is on hold, and the patch would install %s; " ADVICE,
                       name, deb->version);
    json_decref(facts);
    free(native);
    free(name);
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
    return error_set(err, "the package %.*s is on hold, and %s would remove it; " ADVICE, length,
                     space + 1, deb->package);
}

/* A package removes those that it conflicts with and replaces. dpkg would refuse that for a held
 * one, but only in mid-change, so have it rehearse. Other trouble is for the real run to report. */
static int check_removals(const struct probe_context *host, const struct deb *deb,
                          struct error *err)
{
    json_t *run = dpkg_command(&host->root);
    json_array_append_new(run, json_string("--no-act"));
    json_array_append_new(run, json_text(deb->path));
    const char **argv = probe_read_argv(run);
    struct process_result result;
    int rc = probe_execute_any(host, argv, &result, err);
    free(argv);
    json_decref(run);
    if (rc < 0)
        return error_prefix(err, "dpkg");
    rc = check_notices(buf_text(&result.output), deb, err);
    process_result_fini(&result);
    return rc;
}

static int prepare(struct patch_debs *debs, struct deb *deb, json_t *packages, struct error *err)
{
    const struct probe_context *host = &debs->context->host;
    if (describe(host, deb, err) < 0)
        return -1;
    if (debs->dpkg_lock < 0 && (debs->dpkg_lock = dpkg_lock(debs->context, err)) < 0)
        return -1;
    int on_dpkg_hold = check_hold(&host->root, deb, err);
    if (on_dpkg_hold < 0 || (!on_dpkg_hold && check_removals(host, deb, err) < 0))
        return -1;
    json_put_text(packages, deb->package, deb->version);
    if (!on_dpkg_hold)
        json_array_append_new(debs->to_install, json_text(deb->path));
    return 0;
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

/* All packages go into one run, so that dpkg can order them by their dependencies. */
int debs_install(struct patch_debs *debs, struct error *err)
{
    if (json_array_size(debs->to_install) == 0)
        return 0;
    json_t *run = dpkg_command(&debs->context->host.root);
    json_array_extend(run, debs->to_install);
    int rc = fix_execute_list(debs->context, "dpkg", run, err);
    json_decref(run);
    return rc;
}
