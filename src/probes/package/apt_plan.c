#include "probes/package/apt_plan.h"

#include <stdlib.h>
#include <string.h>

#include "probes/frame/execute.h"
#include "probes/package/apt_tool.h"
#include "probes/package/dpkg_tool.h"
#include "probes/package/offers.h"
#include "probes/package/tool.h"

/* Each round follows dependencies on exact versions one level further down. */
#define ROUNDS_MAX 8

#define WORD "%255[^] ()]" /* For sscanf(), into WORD_BYTES. */
#define WORD_BYTES 256

static bool is_removal(const struct apt_plan *plan)
{
    return json_get_flag(plan->spec, "absent");
}

json_t *apt_plan_command(const struct apt_plan *plan, const char *option)
{
    json_t *command = TOOL_ADD(apt_command(plan->context, "apt-get"), "--yes", "--allow-downgrades",
                               "--no-auto-remove", "--no-purge", option);
    if (json_object_size(plan->targets) == 0 && !plan->updates)
        TOOL_ADD(command, "--fix-broken");
    TOOL_ADD(command, is_removal(plan) ? "remove" : "install", "--");
    const char *key;
    json_t *version;
    json_object_foreach(plan->asked, key, version) {
        if (json_is_string(version))
            tool_add_format(command, "%s=%s", key, json_string_value(version));
        else
            TOOL_ADD(command, key);
    }
    return command;
}

static int ask_for_version(struct apt_plan *plan, const char *key, bool fresh, struct error *err)
{
    json_t *offers = apt_offers(plan->context, key, err);
    json_t *offer = offers ? offers_choose(offers, plan->spec, VERSION_DPKG, err) : NULL;
    const char *version = json_get_text(offer, "version");
    const char *present = dpkg_version(json_object_get(plan->installed, key));
    int rc = offer ? 0 : -1;
    if (offer && !fresh && present &&
        version_compare(VERSION_DPKG, version, present, VERSION_WHOLE) < 0)
        rc = error_set(err, "the package lists may be out of date");
    json_put_text(plan->asked, key, version);
    json_decref(offers);
    return rc;
}

/* Whoever had dpkg's lock before us may have removed a package, or taken it further. */
static void ask_for_updates(struct apt_plan *plan)
{
    const char *key;
    json_t *version;
    json_object_foreach(plan->updates, key, version) {
        const char *present = dpkg_version(json_object_get(plan->installed, key));
        if (present &&
            version_compare(VERSION_DPKG, json_string_value(version), present, VERSION_WHOLE) > 0)
            json_object_set(plan->asked, key, version);
    }
}

/* The lines read "Inst KEY [OLD] (NEW ...)", with the brackets only for an upgrade, and
 * "Remv KEY [OLD]". */
static void read_change(json_t *changes, const char *line)
{
    char key[WORD_BYTES], version[WORD_BYTES];
    const char *parenthesis = strchr(line, '(');
    if (sscanf(line, "Remv " WORD, key) == 1 || sscanf(line, "Purg " WORD, key) == 1)
        json_put(changes, key, json_null());
    else if (sscanf(line, "Inst " WORD, key) == 1 && parenthesis &&
             sscanf(parenthesis, "(" WORD, version) == 1)
        json_put_text(changes, key, version);
}

/* apt tries only the version of a dependency that it likes best, and so cannot by itself install an
 * older release of a program that comes in several packages. Its complaint reads
 * " NAME : Depends: KEY (= VERSION) but ...". */
static void read_complaint(struct apt_plan *plan, const char *line, json_t *held)
{
    char key[WORD_BYTES], version[WORD_BYTES];
    const char *relation = strstr(line, "Depends: ");
    relation = relation ? relation : strstr(line, "Breaks: ");
    relation = relation ? relation : strstr(line, "Conflicts: ");
    int count = relation ? sscanf(relation, "%*s " WORD " (= " WORD, key, version) : 0;
    if (count >= 1 && dpkg_is_held(json_object_get(plan->installed, key)))
        json_put_flag(held, key, true);
    else if (count == 2 && relation[0] == 'D' && !is_removal(plan) &&
             !json_object_get(plan->asked, key))
        json_put_text(plan->asked, key, version);
    if (relation && sscanf(line, " " WORD, key) == 1 &&
        dpkg_is_held(json_object_get(plan->installed, key)))
        json_put_flag(held, key, true);
}

static int refuse_held(const struct apt_plan *plan, json_t *held, struct error *err)
{
    return error_set(
        err, "the package %s is on hold, and would have to change with %s; " DPKG_HOLD_ADVICE,
        name_list(held).text, json_get_text(plan->spec, "name"));
}

/* Returns 1 if apt-get failed, but more has been added to what it is asked for. */
static int rehearse(struct apt_plan *plan, struct error *err)
{
    struct buf answer = {0};
    int status = tool_ask(plan->context, apt_plan_command(plan, "--simulate"), &answer, err);
    size_t asked = json_object_size(plan->asked);
    json_t *held = json_object();
    if (status > 0)
        fix_add_output(plan->context, buf_text(&answer));
    json_object_clear(plan->changes);
    for (char *rest = answer.data, *line; (line = strsep(&rest, "\n"));) {
        read_change(plan->changes, line);
        if (status > 0)
            read_complaint(plan, line, held);
    }
    int rc = status == 0 ? 0 : -1;
    if (json_object_size(held) > 0) {
        refuse_held(plan, held, err);
    } else if (status > 0) {
        error_set(err, "apt-get finds no way to %s %s; the output of the fix says why",
                  is_removal(plan) ? "remove" : "install", json_get_text(plan->spec, "name"));
        rc = json_object_size(plan->asked) > asked ? 1 : -1;
    }
    json_decref(held);
    buf_fini(&answer);
    return rc;
}

/* An install may add and upgrade what it needs. A removal may change nothing else. */
static int check_changes(const struct apt_plan *plan, struct error *err)
{
    json_t *held = json_object(), *removed = json_object(), *added = json_object(), *version;
    const char *key, *name = json_get_text(plan->spec, "name");
    json_object_foreach(plan->changes, key, version) {
        if (dpkg_is_held(json_object_get(plan->installed, key)))
            json_put_flag(held, key, true);
        if (!json_object_get(plan->asked, key))
            json_put_flag(json_is_null(version) ? removed : added, key, true);
    }
    int rc = 0;
    if (json_object_size(held) > 0)
        rc = refuse_held(plan, held, err);
    else if (json_object_size(removed) > 0)
        rc = refuse_removals(plan->spec, removed, err);
    else if (is_removal(plan) && json_object_size(added) > 0)
        rc = error_set(err, "removing %s would install %s in its place; install that first", name,
                       name_list(added).text);
    json_decref(held);
    json_decref(removed);
    json_decref(added);
    return rc;
}

void apt_plan_fini(struct apt_plan *plan)
{
    json_set_ref(&plan->asked, NULL);
    json_set_ref(&plan->changes, NULL);
}

int apt_plan_make(struct apt_plan *plan, bool fresh, struct error *err)
{
    apt_plan_fini(plan);
    plan->asked = json_object();
    plan->changes = json_object();
    const char *key;
    json_t *value;
    json_object_foreach(plan->targets, key, value) {
        if (is_removal(plan))
            json_put(plan->asked, key, json_null());
        else if (ask_for_version(plan, key, fresh, err) < 0)
            return -1;
    }
    ask_for_updates(plan);
    int rc = 1;
    for (int round = 0; rc > 0 && round < ROUNDS_MAX; round++)
        rc = rehearse(plan, err);
    return rc == 0 ? check_changes(plan, err) : -1;
}

/* A plain `upgrade` would leave out an update that needs a new package, as a kernel's does. */
int apt_rehearse_upgrade(struct fix_context *context, json_t *changes, struct error *err)
{
    struct buf answer = {0};
    json_t *command = TOOL_ADD(apt_command(context, "apt-get"),
                               "--option=Dir::Log::Planner=", "--simulate", "dist-upgrade");
    int status = tool_ask_quietly(context, command, &answer, err);
    for (char *rest = answer.data, *line; (line = strsep(&rest, "\n"));)
        read_change(changes, line);
    buf_fini(&answer);
    return status;
}
