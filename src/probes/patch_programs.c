/* The programs that a patch runs: dpkg, and its own scripts. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "probes/patch_change.h"

/* dpkg refuses to work without the sbin folders, which an agent's PATH may lack. */
#define DPKG_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* How a program that is not confined to the root finds a file in it. The caller frees that. */
static char *outer_path(const struct root *root, const char *path, struct error *err)
{
    char *inner = root_resolve(root, path, false);
    if (!inner) {
        error_from_errno(err, errno, "cannot find %s", path);
        return NULL;
    }
    char *outer = xasprintf("%s%s", text_equal(root->path, "/") ? "" : root->path, inner);
    free(inner);
    return outer;
}

static int describe(struct patch_change *change, const char *path, const char *name,
                    struct error *err)
{
    const char *const argv[] = {"dpkg-deb", "--showformat=${Package}:${Architecture} ${Version}",
                                "--show", path, NULL};
    struct process_result result;
    if (probe_execute(&change->context->host, "dpkg-deb", argv, &result, err) < 0)
        return error_prefix(err, "%s", name);
    char line[512];
    text_clean(line, sizeof(line), buf_text(&result.output), result.output.length);
    process_result_fini(&result);
    char *space = strchr(line, ' ');
    if (!space)
        return error_set(err, "%s is not a Debian package", name);
    *space = '\0';
    json_put_text(json_object_get(change->record, "packages"), line, space + 1);
    return 0;
}

int packages_describe(struct patch_change *change, struct error *err)
{
    const char *place;
    json_t *name;
    json_object_foreach(change->debs, place, name) {
        char *path = outer_path(&change->context->host.root, place, err);
        int rc = path ? describe(change, path, json_string_value(name), err) : -1;
        free(path);
        if (rc < 0)
            return -1;
    }
    return 0;
}

/* All in one run, so that dpkg can order them by their dependencies. */
int packages_install(struct patch_change *change, struct error *err)
{
    if (json_object_size(change->debs) == 0)
        return 0;
    const struct root *root = &change->context->host.root;
    json_t *run = json_pack("[sssssss]", "env", DPKG_PATH, "DEBIAN_FRONTEND=noninteractive", "dpkg",
                            "--refuse-downgrade", "--force-confdef", "--force-confold");
    if (!text_equal(root->path, "/"))
        json_array_append_new(run, json_sprintf("--root=%s", root->path));
    json_array_append_new(run, json_string("--install"));

    const char *place;
    json_t *name;
    int rc = 0;
    json_object_foreach(change->debs, place, name) {
        char *path = outer_path(root, place, err);
        rc = path ? json_array_append_new(run, json_text(path)) : -1;
        free(path);
        if (rc < 0)
            break;
    }
    rc = rc < 0 ? rc : fix_execute_list(change->context, "dpkg", run, err);
    json_decref(run);
    return rc;
}

int script_run(struct patch_change *change, const char *what, struct error *err)
{
    if (!change->has_script)
        return 0;
    char *path = outer_path(&change->context->host.root, PATCH_WORK "/" SCRIPT_NAME, err);
    int rc = path ? fix_execute(change->context, what, (const char *const[]){path, NULL}, err) : -1;
    free(path);
    return rc;
}
