#include "probes/package/dnf_pending.h"

#include <string.h>

#include "probes/package/rpm_tool.h"
#include "probes/package/tool.h"

/* dnf would pass over a repository that is down, and exit with 0. */
static json_t *strict_command(const struct fix_context *context)
{
    return TOOL_ADD(dnf_command(context), "--quiet", "--assumeyes",
                    "--setopt=*.skip_if_unavailable=False");
}

/* With this, dnf fetches only the lists that it lacks. */
static json_t *query_command(const struct fix_context *context)
{
    return TOOL_ADD(strict_command(context), "--setopt=*.metadata_expire=never");
}

json_t *dnf_describe_sources(struct fix_context *context, struct error *err)
{
    struct buf answer = {0};
    json_t *command = TOOL_ADD(dnf_command(context), "--quiet", "repolist");
    json_t *text =
        tool_ask(context, command, &answer, err) == 0 ? json_text(buf_text(&answer)) : NULL;
    buf_fini(&answer);
    return text;
}

int dnf_refresh(struct fix_context *context, struct error *err)
{
    return tool_run(context, TOOL_ADD(strict_command(context), "--refresh", "makecache"), err);
}

/* A line reads "ADVISORY TYPE NAME-VERSION-RELEASE.ARCH". */
static void add_advised_name(char *line, json_t *names)
{
    char *name = strrchr(line, ' ');
    for (int part = 0; name && part < 2; part++) {
        char *dash = strrchr(name, '-');
        if (!dash)
            return;
        *dash = '\0';
    }
    if (name)
        json_object_set_new(names, name + 1, json_true());
}

/* {NAME: true} for the packages of the advisories that `option` selects. `repoquery --security`
 * will not do: it goes on naming a package that has its fix, if there is any later version. */
static json_t *find_advised(struct fix_context *context, const char *option, struct error *err)
{
    struct buf answer = {0};
    json_t *command = TOOL_ADD(query_command(context), "updateinfo", "list", option);
    json_t *names = tool_ask(context, command, &answer, err) == 0 ? json_object() : NULL;
    for (char *rest = answer.data, *line; names && (line = strsep(&rest, "\n"));)
        add_advised_name(line, names);
    buf_fini(&answer);
    return names;
}

/* Add to `found` the newest update of each package that is among the `names`, if they are given. */
static int find_updates(struct fix_context *context, json_t *command, json_t *names, json_t *found,
                        struct error *err)
{
    TOOL_ADD(command, "repoquery", "--upgrades", "--latest-limit=1", "--queryformat",
             DNF_COPY_FORMAT);
    json_t *copies = rpm_ask_for_copies(context, command, err), *copy;
    size_t i;
    json_array_foreach(copies, i, copy) {
        if (!text_equal(json_get_text(copy, "arch"), "src") &&
            (!names || json_object_get(names, json_get_text(copy, "name"))))
            json_object_set(found, json_get_text(copy, "key"), copy);
    }
    int rc = copies ? 0 : -1;
    json_decref(copies);
    return rc;
}

/* What dnf holds back, it hides. So the held ones are those that show only without the holds. */
static int sort_updates(struct fix_context *context, json_t *names, struct pending *pending,
                        struct error *err)
{
    if (find_updates(context, query_command(context), names, pending->ready, err) < 0 ||
        find_updates(context, TOOL_ADD(query_command(context), DNF_WITHOUT_HOLDS), names,
                     pending->held, err) < 0)
        return -1;
    const char *key;
    json_t *copy;
    json_object_foreach(pending->ready, key, copy)
        json_object_del(pending->held, key);
    return 0;
}

/* Some distributions publish no advisories, and dnf then finds no security update, ever. */
static int look_for_any_advisory(struct fix_context *context, struct pending *pending,
                                 struct error *err)
{
    json_t *names = find_advised(context, "--all", err);
    int rc = names ? 0 : -1;
    pending->lacks_security = json_object_size(names) == 0;
    json_decref(names);
    return rc;
}

static int find_for_security(struct fix_context *context, struct pending *pending,
                             struct error *err)
{
    json_t *names = find_advised(context, "--security", err);
    if (!names)
        return -1;
    int rc = json_object_size(names) > 0 ? sort_updates(context, names, pending, err)
                                         : look_for_any_advisory(context, pending, err);
    json_decref(names);
    return rc;
}

int dnf_find_pending(struct fix_context *context, struct pending *pending, struct error *err)
{
    json_t *sources = dnf_describe_sources(context, err);
    if (!sources)
        return -1;
    pending->lacks_lists = json_string_length(sources) == 0;
    json_decref(sources);
    if (pending->lacks_lists)
        return 0;
    return pending->only_security ? find_for_security(context, pending, err)
                                  : sort_updates(context, NULL, pending, err);
}
