#include "probes/package/dpkg_tool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/package/dpkg.h"
#include "probes/package/lock.h"
#include "probes/package/tool.h"
#include "sys/file.h"

/* A field may have several lines, so rows end in ASCII's record separator. */
#define ROW_END "\x1e"
#define ROW_FORMAT                                                                      \
    "${Package}\t${Architecture}\t${Version}\t${binary:Package}\t${db:Status-Want}\t"   \
    "${db:Status-Eflag}\t${db:Status-Status}\t${Pre-Depends},${Depends}\t${Provides}\t" \
    "${Replaces}\t${Installed-Size}\t${Conffiles}" ROW_END
static const char *const columns[] = {"name",     "arch",     "version", "id",
                                      "want",     "flag",     "state",   "depends",
                                      "provides", "replaces", "size",    "conffiles"};

int dpkg_lock(struct fix_context *context, struct error *err)
{
    if (tool_check_inside(&context->host.root, DPKG_FOLDER, err) < 0)
        return -1;
    int frontend = package_lock(context, DPKG_FOLDER "/lock-frontend", err);
    /* The database's own lock is for dpkg to take, but a dpkg whose apt has died still holds it. */
    if (frontend >= 0 && package_lock_await(context, DPKG_FOLDER "/lock", err) < 0)
        return fd_close_after(frontend, -1);
    return frontend;
}

json_t *dpkg_options(const struct root *root)
{
    json_t *options = json_pack("[ss]", "--force-confdef", "--force-confold");
    if (!root_is_folder(root))
        return options;
    tool_add_format(options, "--root=%s", root->path);
    if (root_has(root, "/var/log"))
        tool_add_format(options, "--log=%s/var/log/dpkg.log", root->path);
    else
        TOOL_ADD(options, "--log=/dev/null");
    if (geteuid() != 0)
        TOOL_ADD(options, "--force-not-root");
    return options;
}

json_t *dpkg_command(const struct root *root)
{
    json_t *command = TOOL_ADD(tool_command(), DPKG_FRONTEND_LOCKED, "dpkg");
    json_t *options = dpkg_options(root);
    json_array_extend(command, options);
    json_decref(options);
    return command;
}

json_t *dpkg_query_command(const struct root *root)
{
    json_t *command = TOOL_ADD(tool_command(), "dpkg-query");
    tool_add_format(command, "--admindir=%s" DPKG_FOLDER, root_is_folder(root) ? root->path : "");
    return command;
}

static int ask_native_arch(struct fix_context *context, struct phrase *arch, struct error *err)
{
    struct buf answer = {0};
    int rc =
        tool_ask(context, TOOL_ADD(tool_command(), "dpkg", "--print-architecture"), &answer, err);
    const char *text = buf_text(&answer);
    snprintf(arch->text, sizeof(arch->text), "%.*s", (int)strcspn(text, "\n"), text);
    buf_fini(&answer);
    return rc == 0 ? 0 : -1;
}

static char *make_key(const char *name, const char *arch, const char *native)
{
    bool is_native = !*arch || text_equal(arch, "all") || text_equal(arch, native);
    return is_native ? xstrdup(name) : xasprintf("%s:%s", name, arch);
}

char *dpkg_key(struct fix_context *context, const char *name, const char *arch, struct error *err)
{
    struct phrase native;
    return ask_native_arch(context, &native, err) < 0 ? NULL : make_key(name, arch, native.text);
}

static void add_row(json_t *packages, char *row, const char *native)
{
    json_t *package = json_object();
    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        json_put_text(package, columns[i], row ? strsep(&row, "\t") : "");
    char *key = make_key(json_get_text(package, "name"), json_get_text(package, "arch"), native);
    json_put_text(package, "key", key);
    /* A package that has moved between `all` and the native architecture may have two entries. */
    if (!dpkg_version(json_object_get(packages, key)))
        json_object_set(packages, key, package);
    json_decref(package);
    free(key);
}

json_t *dpkg_list(struct fix_context *context, struct error *err)
{
    struct phrase native;
    if (ask_native_arch(context, &native, err) < 0)
        return NULL;
    json_t *command =
        TOOL_ADD(dpkg_query_command(&context->host.root), "--showformat=" ROW_FORMAT, "--show");
    struct buf answer = {0};
    json_t *packages = tool_ask(context, command, &answer, err) == 0 ? json_object() : NULL;
    for (char *rest = answer.data, *row; packages && (row = strsep(&rest, ROW_END)) && rest;)
        add_row(packages, row, native.text);
    buf_fini(&answer);
    return packages;
}

static bool is_in_state(json_t *package, const char *const *states)
{
    return text_find(states, json_get_text_or(package, "state", "not-installed")) >= 0;
}

const char *dpkg_version(json_t *package)
{
    static const char *const gone[] = {"not-installed", "config-files", NULL};
    return is_in_state(package, gone) ? NULL : json_get_text(package, "version");
}

bool dpkg_is_unfinished(json_t *package)
{
    static const char *const finished[] = {"not-installed", "config-files", "installed", NULL};
    return !is_in_state(package, finished) ||
           text_equal(json_get_text(package, "flag"), "reinstreq");
}

bool dpkg_is_held(json_t *package)
{
    return text_equal(json_get_text(package, "want"), "hold");
}

bool dpkg_is_unpacked_whole(json_t *package)
{
    static const char *const torn[] = {"half-installed", "unpacked", NULL};
    return !is_in_state(package, torn) && !text_equal(json_get_text(package, "flag"), "reinstreq");
}

/* Each line reads " PATH MD5", and flags may follow. The path may have spaces in it. */
json_t *dpkg_conffiles(json_t *package)
{
    static const char *const flags[] = {" obsolete", " remove-on-upgrade", NULL};
    json_t *conffiles = json_object();
    char *text = xstrdup(json_get_text(package, "conffiles"));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *last = strrchr(line, ' ');
        bool is_shipped = true;
        for (; last && text_find(flags, last) >= 0; last = strrchr(line, ' ')) {
            *last = '\0';
            is_shipped = false;
        }
        if (last && last > line)
            json_object_setn_new(conffiles, line + 1, (size_t)(last - line - 1),
                                 json_text(is_shipped ? last + 1 : NULL));
    }
    free(text);
    return conffiles;
}
