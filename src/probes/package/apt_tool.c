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

/* In the agent's state folder. A read-only agent has apt keep its lists and their cache here. */
#define OWN_LISTS "/apt-lists"
#define OWN_CACHE "/apt-cache"

static int make_own_folder(const char *state, const char *name, struct error *err)
{
    char *path = xasprintf("%s%s", state, name);
    int rc = folder_make(path, 0700, err);
    free(path);
    return rc;
}

int apt_prepare(struct fix_context *context, struct error *err)
{
    const struct probe_context *host = &context->host;
    const struct root *root = &host->root;
    if (!root_is_folder(root) && !host->read_only)
        return 0;
    if (strpbrk(root->path, "\"\n"))
        return error_set(err, "apt cannot work in a --root with a quote or a newline in its name");
    if (host->read_only && (make_own_folder(host->state, OWN_LISTS, err) < 0 ||
                            make_own_folder(host->state, OWN_CACHE, err) < 0))
        return -1;
    char *path = xasprintf("%s/" ROOT_CONFIG, host->state);
    char *text = xasprintf("Dir \"%s/\";\n" NO_HOOKS, root_is_folder(root) ? root->path : "");
    int rc = file_update(path, text, 0600, err);
    free(text);
    free(path);
    return rc;
}

static void add_read_only_options(json_t *command, const char *state)
{
    tool_add_path(command, "--config-file=", state, "/" ROOT_CONFIG);
    tool_add_path(command, "--option=Dir::State::lists=", state, OWN_LISTS);
    tool_add_path(command, "--option=Dir::Cache=", state, OWN_CACHE);
    TOOL_ADD(command, "--option=Dir::Cache::pkgcache=pkgcache.bin",
             "--option=Dir::Cache::srcpkgcache=srcpkgcache.bin");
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
    if (host->read_only)
        add_read_only_options(command, host->state);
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
    if (!context->host.read_only && package_lock_await(context, APT_LISTS "/lock", err) < 0)
        return -1;
    return tool_run(context,
                    TOOL_ADD(locking_command(&context->host, "apt-get"),
                             "--option=APT::Update::Error-Mode=any", "-qq", "update"),
                    err);
}

/* Each list has a line "PRIORITY PLACE", and below it perhaps one "     release FIELDS". The place
 * of dpkg's own database is a path, and that of a repository starts with a URI. */
static json_t *read_lists(char *text)
{
    json_t *lists = json_object();
    const char *place = NULL;
    for (char *line; (line = strsep(&text, "\n")) && !text_starts_with(line, "Pinned");) {
        char *rest = line + strspn(line, " ");
        const char *first = strsep(&rest, " ");
        if (rest && first[strspn(first, "-0123456789")] == '\0')
            place = rest[0] == '/' ? NULL : rest;
        else if (!rest || !text_equal(first, "release"))
            continue;
        if (place)
            json_object_set_new(lists, place, json_text(place == rest ? "" : rest));
    }
    return lists;
}

json_t *apt_lists(struct fix_context *context, struct error *err)
{
    struct buf answer = {0};
    json_t *command = TOOL_ADD(apt_command(context, "apt-cache"), "policy");
    json_t *lists = tool_ask(context, command, &answer, err) == 0 ? read_lists(answer.data) : NULL;
    buf_fini(&answer);
    return lists;
}

json_t *apt_describe_sources(struct fix_context *context, struct error *err)
{
    struct buf wanted = {0};
    json_t *command = TOOL_ADD(apt_command(context, "apt-get"), "indextargets", "--no-release-info",
                               "--format", "$(URI)", "Created-By: Packages");
    json_t *present =
        tool_ask(context, command, &wanted, err) == 0 ? apt_lists(context, err) : NULL;
    json_t *sources = present ? json_pack("[oo]", json_text(buf_text(&wanted)), present) : NULL;
    buf_fini(&wanted);
    return sources;
}

/* Each version has a line " *** VERSION PRIORITY", with the stars if it is installed. Below that,
 * further indented, each list that has it has a line as in read_lists(). `*offer` is the version in
 * hand, which counts once a repository is seen to have it. */
static void read_policy_line(char *line, json_t *policy, json_t **offer)
{
    const size_t margin = strlen(" *** ");
    size_t indent = strspn(line, " *");
    char *second = strchr(line + indent, ' ');
    if (!second)
        return;
    *second++ = '\0';
    if (text_equal(line + indent, "Candidate:") && second[0] != '(') {
        json_put_text(policy, "candidate", second);
    } else if (indent == margin) {
        json_decref(*offer);
        *offer = json_pack("{so sI sb s[]}", "version", json_text(line + indent), "priority",
                           (json_int_t)strtol(second, NULL, 10), "phased",
                           strstr(second, "(phased") != NULL, "places");
    } else if (indent > margin && *offer && second[0] != '/') {
        json_t *places = json_object_get(*offer, "places");
        if (json_array_size(places) == 0)
            json_array_append(json_object_get(policy, "offers"), *offer);
        json_array_append_new(places, json_text(second));
    }
}

/* Each package has the heading "KEY:". */
static json_t *read_policies(char *text)
{
    json_t *policies = json_object(), *policy = NULL, *offer = NULL;
    for (char *line; (line = strsep(&text, "\n"));) {
        size_t length = strlen(line);
        if (line[0] == ' ' && policy) {
            read_policy_line(line, policy, &offer);
        } else if (length > 0 && line[length - 1] == ':') {
            json_set_ref(&offer, NULL);
            policy = json_pack("{s[]}", "offers");
            json_object_setn_new_nocheck(policies, line, length - 1, policy);
        }
    }
    json_decref(offer);
    return policies;
}

json_t *apt_policies(struct fix_context *context, json_t *keys, struct error *err)
{
    if (json_array_size(keys) == 0)
        return json_object();
    struct buf answer = {0};
    json_t *command = TOOL_ADD(apt_command(context, "apt-cache"), "policy", "--");
    json_array_extend(command, keys);
    json_t *policies =
        tool_ask(context, command, &answer, err) == 0 ? read_policies(answer.data) : NULL;
    buf_fini(&answer);
    return policies;
}

json_t *apt_offers(struct fix_context *context, const char *key, struct error *err)
{
    json_t *keys = TOOL_ADD(json_array(), key), *policies = apt_policies(context, keys, err);
    json_t *offers = json_incref(json_object_get(json_object_get(policies, key), "offers"));
    if (policies && !offers)
        offers = json_array();
    json_decref(policies);
    json_decref(keys);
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
