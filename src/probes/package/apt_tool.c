#include "probes/package/apt_tool.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/package/dpkg.h"
#include "probes/package/dpkg_tool.h"
#include "probes/package/lock.h"
#include "probes/package/tool.h"
#include "sys/file.h"

#define APT_MARKS "/var/lib/apt/extended_states"
#define APT_LISTS "/var/lib/apt/lists"

/* In the agent's state folder. Only a file can keep apt from reading the machine's settings, since
 * apt reads those before its command line. */
#define ROOT_CONFIG "apt-root.conf"

/* The root's hooks were written for a system whose / it is, and apt would run them outside. */
#define NO_HOOKS                                                                            \
    "#clear DPkg::Pre-Invoke;\n#clear DPkg::Post-Invoke;\n#clear DPkg::Pre-Install-Pkgs;\n" \
    "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"                   \
    "#clear APT::Update::Post-Invoke-Success;\n#clear APT::Update::Post-Invoke-Stats;\n"    \
    "#clear APT::Install::Pre-Invoke;\n#clear APT::Install::Post-Invoke-Success;\n"         \
    "#clear AptCli::Hooks;\n"

int apt_prepare(struct fix_context *context, struct error *err)
{
    const struct root *root = &context->host.root;
    if (!root_is_folder(root))
        return 0;
    if (strpbrk(root->path, "\"\n"))
        return error_set(err, "apt cannot work in a --root with a quote or a newline in its name");
    char *path = xasprintf("%s/" ROOT_CONFIG, context->host.state);
    char *text = xasprintf("Dir \"%s/\";\n" NO_HOOKS, root->path);
    int rc = file_update(path, text, 0600, err);
    free(text);
    free(path);
    return rc;
}

static void add_root_options(json_t *command, const struct probe_context *host, const char *config)
{
    tool_add_path(command, "--config-file=", host->state, "/" ROOT_CONFIG);
    if (config)
        tool_add_path(command, "--config-file=", config, "");
    tool_add_format(command, "--option=Dir=%s/", host->root.path);
    tool_add_format(command, "--option=Dir::State::status=%s" DPKG_STATUS, host->root.path);
}

static json_t *locking_command(const struct probe_context *host, const char *program)
{
    const char *config = getenv("APT_CONFIG");
    config = config && *config ? config : NULL;
    json_t *command = TOOL_ADD(tool_command(), DPKG_FRONTEND_LOCKED);
    if (root_is_folder(&host->root))
        tool_add_path(command, "APT_CONFIG=", host->state, "/" ROOT_CONFIG);
    else if (config)
        tool_add_path(command, "APT_CONFIG=", config, "");

    /* Without Pattern-Only, a name that no package has is tried as a regular expression. */
    TOOL_ADD(command, program, "--option=APT::Cmd::Pattern-Only=true", "--option=quiet=1",
             "--option=Dpkg::Use-Pty=false");
    if (root_is_folder(&host->root))
        add_root_options(command, host, config);
    json_t *options = dpkg_options(&host->root), *option;
    size_t i;
    json_array_foreach(options, i, option)
        tool_add_format(command, "--option=DPkg::Options::=%s", json_string_value(option));
    json_decref(options);
    return command;
}

json_t *apt_command(const struct fix_context *context, const char *program)
{
    return TOOL_ADD(locking_command(&context->host, program), "--option=Debug::NoLocking=true");
}

int apt_lock_lists(struct fix_context *context, int *lock, struct error *err)
{
    if (!root_has(&context->host.root, APT_LISTS))
        return 0;
    *lock = package_lock(context, APT_LISTS "/lock", err);
    return *lock < 0 ? -1 : 0;
}

void apt_unlock_lists(int *lock)
{
    if (*lock >= 0)
        close(*lock);
    *lock = -1;
}

int apt_refresh(struct fix_context *context, struct error *err)
{
    return tool_run(context,
                    TOOL_ADD(locking_command(&context->host, "apt-get"),
                             "--option=APT::Update::Error-Mode=any", "-qq", "update"),
                    err);
}

/* Under the heading "KEY:", each version has a line " *** VERSION PRIORITY", with the stars if it
 * is installed. Below that, further indented, each of its sources has a line "PRIORITY PLACE". The
 * place of dpkg's own database is a path, and that of a repository is a URI. */
static json_t *read_policy(char *text, const char *key)
{
    const size_t margin = strlen(" *** ");
    json_t *offers = json_array(), *offer = NULL;
    bool ours = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        if (line[0] != ' ')
            ours = text_starts_with(line, key) && text_equal(line + strlen(key), ":");
        size_t indent = strspn(line, " *");
        char *second = strchr(line + indent, ' ');
        if (!ours || !second || indent < margin)
            continue;
        *second++ = '\0';
        if (indent == margin) {
            json_decref(offer);
            offer = json_pack("{so sI}", "version", json_text(line + indent), "priority",
                              (json_int_t)strtol(second, NULL, 10));
        } else if (offer && second[0] != '/') {
            json_array_append_new(offers, offer);
            offer = NULL;
        }
    }
    json_decref(offer);
    return offers;
}

json_t *apt_offers(struct fix_context *context, const char *key, struct error *err)
{
    struct buf answer = {0};
    json_t *command = TOOL_ADD(apt_command(context, "apt-cache"), "policy", "--", key);
    json_t *offers =
        tool_ask(context, command, &answer, err) == 0 ? read_policy(answer.data, key) : NULL;
    buf_fini(&answer);
    return offers;
}

int apt_download(const struct fix_context *context, const char *key, const char *version,
                 const char *folder, struct error *err)
{
    struct buf notices = {0};
    json_t *command = TOOL_ADD(apt_command(context, "apt-get"), "download", "--");
    tool_add_format(command, "%s=%s", key, version);
    tool_set_folder(command, folder);
    int status = tool_ask_quietly(context, command, &notices, err);
    buf_fini(&notices);
    return status == 0 ? 0 : -1;
}

/* A line reads "'URI' NAME SIZE HASH". apt leaves a file of a `file:` source where it is. */
static char *locate_download(const struct root *root, char *line)
{
    const char *uri = strsep(&line, " "), *name = strsep(&line, " ");
    if (!name || uri[0] != '\'')
        return NULL;
    if (!text_starts_with(uri, "'file:"))
        return xasprintf("%s" APT_ARCHIVES "/%s", root_is_folder(root) ? root->path : "", name);
    struct buf path = {0};
    for (const char *at = uri + strlen("'file:"); at[0] && at[1]; at++) {
        char c = *at;
        if (c == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            c = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        buf_add_char(&path, c);
    }
    return buf_take(&path);
}

json_t *apt_locate_downloads(struct fix_context *context, json_t *versions, struct error *err)
{
    json_t *command = TOOL_ADD(apt_command(context, "apt-get"), "--print-uris", "download", "--");
    json_t *paths = json_array(), *version;
    size_t words = json_array_size(command);
    const char *key;
    json_object_foreach(versions, key, version) {
        if (json_is_string(version))
            tool_add_format(command, "%s=%s", key, json_string_value(version));
    }
    struct buf answer = {0};
    if (json_array_size(command) == words)
        json_decref(command);
    else if (tool_ask(context, command, &answer, err) != 0)
        json_set_ref(&paths, NULL);
    for (char *rest = answer.data, *line; paths && (line = strsep(&rest, "\n"));) {
        char *path = locate_download(&context->host.root, line);
        TOOL_ADD(paths, path);
        free(path);
    }
    buf_fini(&answer);
    return paths;
}

json_t *apt_automatic(struct fix_context *context, struct error *err)
{
    if (!root_has(&context->host.root, APT_MARKS))
        return json_object(); /* The host may not even have apt. */
    struct buf answer = {0};
    json_t *command = TOOL_ADD(apt_command(context, "apt-mark"), "showauto");
    json_t *keys = tool_ask(context, command, &answer, err) == 0 ? json_object() : NULL;
    for (char *rest = answer.data, *line; keys && (line = strsep(&rest, "\n")) && rest;)
        json_object_set_new(keys, line, json_true());
    buf_fini(&answer);
    return keys;
}

int apt_mark(struct fix_context *context, const char *mark, json_t *packages, struct error *err)
{
    if (json_object_size(packages) == 0)
        return 0;
    json_t *command = TOOL_ADD(apt_command(context, "apt-mark"), mark, "--"), *value;
    const char *key;
    json_object_foreach(packages, key, value)
        TOOL_ADD(command, key);
    return tool_run(context, command, err);
}
