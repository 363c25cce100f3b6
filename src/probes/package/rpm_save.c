/* Beside what changes.h lists, a change has `name`, and the flags
 *   beside     the copy stands beside others of its name, and does not replace them
 *   automatic  dnf removes it, and had installed it only for the sake of others */
#include "probes/package/rpm_save.h"

#include <stdlib.h>
#include <string.h>

#include "probes/package/changes.h"
#include "probes/package/rpm_tool.h"
#include "probes/package/tool.h"

struct rpm_change {
    json_t *installed, *planned;
};

/* `where` is "--package" for a file, or "--" for a copy that is installed. */
static int ask_for_digest(struct fix_context *context, const char *where, const char *what,
                          struct buf *digest, struct error *err)
{
    json_t *command = TOOL_ADD(rpm_command(context), "--query", "--queryformat",
                               "%{SHA1HEADER} %{SHA256HEADER}", where, what);
    return tool_ask(context, command, digest, err) == 0 ? 0 : -1;
}

/* dnf checks no signature of what it only downloads. The header has the digests of all the files,
 * so a file with the header of the installed copy is as trustworthy as that. */
static int check_same(struct fix_context *context, const char *full, const char *path,
                      struct error *err)
{
    struct buf installed = {0}, downloaded = {0};
    int rc = ask_for_digest(context, "--", full, &installed, err) < 0
                 ? -1
                 : ask_for_digest(context, "--package", path, &downloaded, err);
    if (rc == 0 && !text_equal(buf_text(&installed), buf_text(&downloaded)))
        rc = error_set(err, "the repository has another build under that name");
    buf_fini(&installed);
    buf_fini(&downloaded);
    return rc;
}

/* rpm cannot repack what is installed, so only a repository or dnf's cache of it can help. */
static int secure_copy(struct fix_context *context, json_t *entry, const char *full, json_t *change,
                       struct error *err)
{
    char *work = changes_work_folder(context, entry, err);
    if (!work)
        return -1;
    json_t *command = TOOL_ADD(dnf_command(context), "--quiet", "--assumeyes", "reinstall",
                               "--downloadonly", "--destdir", work, full);
    char *path = tool_run(context, command, err) == 0 ? changes_find_download(work, err) : NULL;
    int rc = !path || check_same(context, full, path, err) < 0
                 ? error_prefix(err, "%s is no longer to be had from a repository", full)
                 : changes_keep_copy(context, entry, change, path, err);
    free(path);
    free(work);
    return rc;
}

static int note_reason(struct fix_context *context, const char *full, json_t *change,
                       struct error *err)
{
    struct buf reason = {0};
    json_t *command = TOOL_ADD(dnf_command(context), "--quiet", "repoquery", "--installed",
                               "--queryformat", "%{reason}", full);
    int status = tool_ask(context, command, &reason, err);
    json_put_flag(change, "automatic", strcasestr(buf_text(&reason), "dependency") != NULL);
    buf_fini(&reason);
    return status == 0 ? 0 : -1;
}

/* Add each path that a command prints. Of a package that is not yet here, dnf cannot say which
 * files are configuration; so with `guess`, add those in /etc that the host already has. */
static int add_config_files(struct fix_context *context, json_t *command, bool guess, json_t *paths,
                            struct error *err)
{
    static const char *const endings[] = {"", ".rpmnew", ".rpmsave", ".rpmorig"};
    const struct root *root = &context->host.root;
    struct buf answer = {0};
    int status = tool_ask(context, command, &answer, err);
    for (char *rest = answer.data, *path; (path = strsep(&rest, "\n"));) {
        bool wanted =
            guess ? text_starts_with(path, "/etc/") && root_has(root, path) : *path == '/';
        for (size_t i = 0; wanted && i < ARRAY_LEN(endings); i++) {
            char *name = xasprintf("%s%s", path, endings[i]);
            changes_add_path(root, name, paths);
            free(name);
        }
    }
    buf_fini(&answer);
    return status == 0 ? 0 : -1;
}

static int secure_old(struct fix_context *context, json_t *entry, json_t *old, json_t *change,
                      json_t *paths, struct error *err)
{
    const char *full = json_get_text(old, "full");
    json_t *command = TOOL_ADD(rpm_command(context), "--query", "--configfiles", full);
    if (add_config_files(context, command, false, paths, err) < 0 ||
        (!json_get_text(change, "after") && note_reason(context, full, change, err) < 0))
        return -1;
    return secure_copy(context, entry, full, change, err);
}

static int secure(struct fix_context *context, json_t *entry, json_t *paths, void *argument,
                  struct error *err)
{
    const struct rpm_change *coming = argument;
    json_t *command = TOOL_ADD(dnf_command(context), "--quiet", "repoquery", "--list"), *new;
    size_t words = json_array_size(command);
    const char *key;
    int rc = 0;
    json_object_foreach(coming->planned, key, new) {
        json_t *old = json_object_get(coming->installed, key), *copy = old ? old : new;
        json_t *change =
            json_pack("{ss? ss? ss sb}", "before", json_get_text(old, "version"), "after",
                      json_get_text(new, "version"), "name", json_get_text_or(copy, "name", key),
                      "beside", !text_equal(key, json_get_text(copy, "key")));
        json_put(json_object_get(entry, "packages"), key, change);
        TOOL_ADD(command, json_get_text(new, "full"));
        if (rc == 0 && old)
            rc = secure_old(context, entry, old, change, paths, err);
    }
    if (rc == 0 && json_array_size(command) > words)
        return add_config_files(context, command, true, paths, err);
    json_decref(command);
    return rc;
}

int rpm_save(struct fix_context *context, json_t *installed, json_t *planned, struct error *err)
{
    return changes_save(context, "rpm", secure, &(struct rpm_change){installed, planned}, err);
}
