/* Beside what changes.h lists, a change has these, all about the time before:
 *   id          as in dpkg_list()
 *   known       dpkg had the package, or at least its conffiles
 *   unfinished  it was not configured
 * and the entry has `automatic`: {KEY: true} for each package of the host that apt had so marked.
 */
#include "probes/package/deb_save.h"

#include <stdlib.h>
#include <string.h>

#include "probes/package/apt_tool.h"
#include "probes/package/changes.h"
#include "probes/package/deb_file.h"
#include "probes/package/deb_repack.h"
#include "probes/package/dpkg_tool.h"
#include "probes/package/tool.h"

struct deb_change {
    json_t *planned, *debs;
};

/* Each of these three ways leaves a .deb file in the empty folder `work`. */
typedef int deb_source(struct fix_context *context, json_t *package, const char *work,
                       struct error *err);

static int take_from_cache(struct fix_context *context, json_t *package, const char *work,
                           struct error *err)
{
    const char *version = dpkg_version(package), *colon = strchr(version, ':');
    char *path = xasprintf(APT_ARCHIVES "/%s_%.*s%s%s_%s.deb", json_get_text(package, "name"),
                           colon ? (int)(colon - version) : 0, version, colon ? "%3a" : "",
                           colon ? colon + 1 : version, json_get_text(package, "arch"));
    FILE *cached = root_read(&context->host.root, path, err);
    char *outer = cached ? root_outer_path(&context->host.root, path, err) : NULL;
    int rc = outer ? tool_run(context, TOOL_ADD(tool_command(), "cp", "--", outer, work), err) : -1;
    if (cached)
        fclose(cached);
    free(outer);
    free(path);
    return rc;
}

static int take_from_repository(struct fix_context *context, json_t *package, const char *work,
                                struct error *err)
{
    return apt_download(context, json_get_text(package, "key"), dpkg_version(package), work, err);
}

static int check_deb(struct fix_context *context, json_t *package, const char *path,
                     struct error *err)
{
    struct deb_identity deb;
    if (deb_identify(context, path, &deb, err) < 0)
        return -1;
    if (!text_equal(deb.name, json_get_text(package, "name")) ||
        !text_equal(deb.arch, json_get_text(package, "arch")) ||
        !text_equal(deb.version, dpkg_version(package)))
        return error_set(err, "its file holds another package");
    return deb_verify(context, path, err);
}

/* Returns the path of the file, for the caller to free. */
static char *obtain(struct fix_context *context, json_t *entry, json_t *package, struct error *err)
{
    static deb_source *const sources[] = {take_from_cache, take_from_repository, deb_repack};
    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        char *work = changes_work_folder(context, entry, err);
        char *path = work && sources[i](context, package, work, err) == 0
                         ? changes_find_download(work, err)
                         : NULL;
        free(work);
        if (path && check_deb(context, package, path, err) == 0)
            return path;
        free(path);
        if (err->kind == ERROR_UNAVAILABLE)
            break;
    }
    error_prefix(err, "%s %s is neither in apt's cache nor in a repository, and cannot be repacked",
                 json_get_text(package, "key"), dpkg_version(package));
    return NULL;
}

static int secure_package(struct fix_context *context, json_t *entry, json_t *package,
                          json_t *change, struct error *err)
{
    json_put_text(change, "before", dpkg_version(package));
    json_put_text(change, "id", json_get_text(package, "id"));
    json_put_flag(change, "known", package != NULL);
    json_put_flag(change, "unfinished",
                  dpkg_is_unfinished(package) &&
                      !text_starts_with(json_get_text(package, "state"), "triggers-"));
    if (!dpkg_version(package))
        return 0;
    char *path = obtain(context, entry, package, err);
    int rc = path ? changes_keep_copy(context, entry, change, path, err) : -1;
    free(path);
    return rc;
}

/* dpkg, and the helper that scripts use, put the version that is not chosen beside a conffile. */
static void add_conffile(const struct root *root, const char *path, json_t *paths)
{
    static const char *const endings[] = {"", ".dpkg-dist", ".dpkg-bak"};
    for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
        char *name = xasprintf("%s%s", path, endings[i]);
        changes_add_path(root, name, paths);
        free(name);
    }
}

/* The host may already have a file where a new package has a conffile, and a purge would take it.
 */
static int add_new_conffiles(struct fix_context *context, json_t *debs, json_t *paths,
                             struct error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(debs); i++) {
        struct buf list = {0};
        rc = deb_read_conffiles(context, json_string_value(json_array_get(debs, i)), &list, err);
        for (char *rest = list.data, *line; (line = strsep(&rest, "\n"));) {
            if (strchr(line, '/')) /* A flag may come before the path. */
                add_conffile(&context->host.root, strchr(line, '/'), paths);
        }
        buf_fini(&list);
    }
    return rc;
}

static void add_old_conffiles(const struct root *root, json_t *package, json_t *paths)
{
    json_t *conffiles = dpkg_conffiles(package), *md5;
    const char *path;
    json_object_foreach(conffiles, path, md5)
        add_conffile(root, path, paths);
    json_decref(conffiles);
}

static int secure(struct fix_context *context, json_t *entry, json_t *paths, void *argument,
                  struct error *err)
{
    const struct deb_change *coming = argument;
    json_t *installed = apt_prepare(context, err) < 0 ? NULL : dpkg_list(context, err), *version;
    json_t *automatic = installed ? apt_automatic(context, err) : NULL;
    int rc = automatic ? add_new_conffiles(context, coming->debs, paths, err) : -1;
    json_object_set_new(entry, "automatic", automatic);
    const char *key;
    json_object_foreach(coming->planned, key, version) {
        json_t *package = json_object_get(installed, key);
        json_t *change = json_pack("{sO}", "after", version);
        json_put(json_object_get(entry, "packages"), key, change);
        add_old_conffiles(&context->host.root, package, paths);
        if (rc == 0)
            rc = secure_package(context, entry, package, change, err);
    }
    json_decref(installed);
    return rc;
}

int deb_save(struct fix_context *context, json_t *planned, json_t *debs, struct error *err)
{
    struct deb_change coming = {planned, debs};
    return json_object_size(planned) > 0 ? changes_save(context, "dpkg", secure, &coming, err) : 0;
}
