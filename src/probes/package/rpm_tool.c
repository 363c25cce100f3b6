#include "probes/package/rpm_tool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "checks/values/version.h"
#include "probes/package/lock.h"
#include "probes/package/probe.h"
#include "probes/package/tool.h"
#include "sys/file.h"

#define DNF_CONFIG "/etc/dnf/dnf.conf"

/* Under --root the tools get this folder in the agent's state as their home. Its macros say where
 * the root's database is, since dnf has no option for that and would start another. Its empty
 * settings keep dnf from reading the machine's, if the root has none. */
#define HOME "/rpm-home"
#define HOME_MACROS HOME "/.rpmmacros"
#define HOME_CONFIG HOME "/dnf.conf"

/* In the agent's state folder. A read-only agent has dnf keep its lists and its log here. */
#define OWN_FOLDER "/dnf"

static int write_in_state(const struct probe_context *host, const char *name, const char *text,
                          struct error *err)
{
    char *path = xasprintf("%s%s", host->state, name);
    int rc = file_update(path, text, S_IRUSR | S_IWUSR, err);
    free(path);
    return rc;
}

static int prepare_root(const struct probe_context *host, const char *database, struct error *err)
{
    char *home = xasprintf("%s" HOME, host->state), *macros = xasprintf("%%_dbpath %s\n", database);
    bool ready = tool_check_inside(&host->root, database, err) == 0 &&
                 folder_make(home, S_IRWXU, err) == 0 &&
                 write_in_state(host, HOME_MACROS, macros, err) == 0 &&
                 write_in_state(host, HOME_CONFIG, "[main]\n", err) == 0;
    free(macros);
    free(home);
    return ready ? 0 : -1;
}

int rpm_prepare(struct fix_context *context, struct error *err)
{
    const char *database = package_rpm_database(&context->host.root);
    if (!database)
        return error_set(err, "this host has no rpm database");
    if (root_is_folder(&context->host.root) && prepare_root(&context->host, database, err) < 0)
        return -1;
    if (context->host.read_only)
        return 0;
    char *lock = xasprintf("%s/.rpm.lock", database);
    int rc = package_lock_await(context, lock, err);
    free(lock);
    return rc;
}

static json_t *command_for(const struct probe_context *host, const char *program)
{
    json_t *command = tool_command();
    if (root_is_folder(&host->root))
        tool_add_path(command, "HOME=", host->state, HOME);
    return TOOL_ADD(command, program);
}

json_t *rpm_command(const struct fix_context *context)
{
    return TOOL_ADD(command_for(&context->host, "rpm"), "--root", context->host.root.path);
}

/* Plugins would act on the machine, whatever the root. */
static void add_root_options(json_t *command, const struct probe_context *host)
{
    TOOL_ADD(command, "--noplugins");
    tool_add_format(command, "--installroot=%s", host->root.path);
    tool_add_format(command, "--setopt=reposdir=%s/etc/yum.repos.d", host->root.path);
    if (root_has(&host->root, DNF_CONFIG))
        tool_add_format(command, "--config=%s" DNF_CONFIG, host->root.path);
    else
        tool_add_path(command, "--config=", host->state, HOME_CONFIG);
}

/* dnf takes these folders to lie in its root, so their paths first climb out of that. */
static void add_read_only_options(json_t *command, const struct probe_context *host)
{
    static const char *const settings[] = {"cachedir", "logdir", "persistdir"};
    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        struct buf start = {0};
        buf_printf(&start, "--setopt=%s=", settings[i]);
        for (const char *slash = host->root.path; (slash = strchr(slash, '/')) && *++slash;)
            buf_add_text(&start, "/..");
        tool_add_path(command, buf_text(&start), host->state, OWN_FOLDER);
        buf_fini(&start);
    }
}

/* dnf would otherwise remove unused dependencies and old kernels, or not wait for another dnf. */
json_t *dnf_command(const struct fix_context *context)
{
    json_t *command =
        TOOL_ADD(command_for(&context->host, "dnf"), "--setopt=clean_requirements_on_remove=False",
                 "--setopt=installonly_limit=0", "--setopt=exit_on_lock=False");
    if (root_is_folder(&context->host.root))
        add_root_options(command, &context->host);
    if (context->host.read_only)
        add_read_only_options(command, &context->host);
    return command;
}

json_t *rpm_copy_new(const char *name, const char *version, const char *arch)
{
    version += text_starts_with(version, "0:") ? strlen("0:") : 0;
    return json_pack("{ss ss ss so so}", "name", name, "arch", arch, "version", version, "key",
                     json_sprintf("%s.%s", name, arch), "full",
                     json_sprintf("%s-%s.%s", name, version, arch));
}

json_t *rpm_ask_for_copies(struct fix_context *context, json_t *command, struct error *err)
{
    struct buf answer = {0};
    json_t *copies = tool_ask(context, command, &answer, err) == 0 ? json_array() : NULL;
    for (char *rest = answer.data, *row; copies && (row = strsep(&rest, "\n"));) {
        const char *name = strsep(&row, " "), *version = strsep(&row, " ");
        if (row && !strchr(row, ' '))
            json_array_append_new(copies, rpm_copy_new(name, version, row));
    }
    buf_fini(&answer);
    return copies;
}

json_t *rpm_list(struct fix_context *context, struct error *err)
{
    json_t *command =
        TOOL_ADD(rpm_command(context), "--query", "--all", "--queryformat", RPM_COPY_FORMAT);
    json_t *copies = rpm_ask_for_copies(context, command, err), *copy;
    json_t *installed = copies ? json_object() : NULL;
    size_t i;
    json_array_foreach(copies, i, copy) {
        const char *key = json_get_text(copy, "key");
        const char *newest = json_get_text(json_object_get(installed, key), "version");
        if (!newest ||
            version_compare(VERSION_RPM, json_get_text(copy, "version"), newest, VERSION_WHOLE) > 0)
            json_object_set(installed, key, copy);
        json_object_set(installed, json_get_text(copy, "full"), copy);
    }
    json_decref(copies);
    return installed;
}
