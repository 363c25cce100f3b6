#include "probes/package/dnf_plan.h"

#include <stdlib.h>
#include <string.h>

#include "probes/frame/execute.h"
#include "probes/package/offers.h"
#include "probes/package/rpm_tool.h"
#include "probes/package/tool.h"

#define HELD "the package %s is held by dnf's excludepkgs or versionlock"

#define WORD "%255s" /* For sscanf(), into WORD_BYTES. */
#define WORD_BYTES 256

static bool is_removal(const struct dnf_plan *plan)
{
    return json_get_flag(plan->spec, "absent");
}

static const char *name_of(const struct dnf_plan *plan)
{
    return json_get_text(plan->spec, "name");
}

json_t *dnf_plan_command(const struct dnf_plan *plan, const char *answer, const char *option)
{
    json_t *command = TOOL_ADD(dnf_command(plan->context), answer,
                               is_removal(plan) ? "remove" : "install", option);
    const char *name;
    json_t *value;
    json_object_foreach(plan->asked, name, value)
        TOOL_ADD(command, name);
    return command;
}

/* dnf also matches a name in another case, or with what a package provides, and rpm does not. */
static bool is_named(json_t *copy, const char *name)
{
    const char *version = json_get_text(copy, "version"), *colon = strchr(version, ':');
    char *full = xasprintf("%s-%s.%s", json_get_text(copy, "name"), colon ? colon + 1 : version,
                           json_get_text(copy, "arch"));
    size_t length = strlen(name), release_end = (size_t)(strrchr(full, '.') - full);
    bool named = text_equal(name, json_get_text(copy, "key")) ||
                 text_equal(name, json_get_text(copy, "full")) ||
                 (text_starts_with(full, name) && length >= strlen(json_get_text(copy, "name")) &&
                  (full[length] == '-' || full[length] == '\0' || length == release_end));
    free(full);
    return named && !text_equal(json_get_text(copy, "arch"), "src");
}

/* `option` and `another` may be NULL. */
static json_t *find_offers(struct dnf_plan *plan, const char *option, const char *another,
                           struct error *err)
{
    json_t *command = TOOL_ADD(dnf_command(plan->context), "--quiet", "--assumeyes", "repoquery",
                               "--queryformat", DNF_COPY_FORMAT, name_of(plan), option, another);
    json_t *offers = rpm_ask_for_copies(plan->context, command, err);
    for (size_t i = json_array_size(offers); i-- > 0;) {
        if (!is_named(json_array_get(offers, i), name_of(plan)))
            json_array_remove(offers, i);
    }
    return offers;
}

/* What dnf holds back, it hides. */
static void blame_any_hold(struct dnf_plan *plan, struct error *err)
{
    struct error ignored;
    json_t *all = find_offers(plan, DNF_WITHOUT_HOLDS, &ignored);
    if (all && offers_choose(all, plan->spec, VERSION_RPM, &ignored))
        error_set(err, HELD, name_of(plan));
    json_decref(all);
}

/* Each architecture that is installed gets the chosen version. If none is, dnf picks one. */
static int ask_for(struct dnf_plan *plan, json_t *chosen, json_t *offers, bool fresh,
                   struct error *err)
{
    const char *version = json_get_text(chosen, "version");
    size_t i;
    json_t *offer;
    json_array_foreach(offers, i, offer) {
        const char *key = json_get_text(offer, "key");
        const char *present = json_get_text(json_object_get(plan->installed, key), "version");
        if (!fresh && present && version_compare(VERSION_RPM, version, present, VERSION_WHOLE) < 0)
            return error_set(err, "the package lists may be out of date");
        if (text_equal(json_get_text(offer, "version"), version) &&
            (present || text_equal(key, name_of(plan)) ||
             text_equal(json_get_text(offer, "full"), name_of(plan))))
            json_put_flag(plan->asked, json_get_text(offer, "full"), true);
    }
    char *any_arch = xasprintf("%s-%s", json_get_text(chosen, "name"), version);
    if (json_object_size(plan->asked) == 0)
        json_put_flag(plan->asked, any_arch, true);
    free(any_arch);
    return 0;
}

static int ask_for_version(struct dnf_plan *plan, bool fresh, struct error *err)
{
    json_t *offers = find_offers(plan, fresh ? "--refresh" : NULL, NULL, err);
    json_t *chosen = offers ? offers_choose(offers, plan->spec, VERSION_RPM, err) : NULL;
    if (offers && !chosen && fresh)
        blame_any_hold(plan, err);
    int rc = chosen ? ask_for(plan, chosen, offers, fresh, err) : -1;
    json_decref(offers);
    return rc;
}

static void ask_for_removal(struct dnf_plan *plan)
{
    const char *key;
    json_t *copy;
    json_object_foreach(plan->installed, key, copy) {
        if (is_named(copy, name_of(plan)))
            json_put_flag(plan->asked, json_get_text(copy, "full"), true);
    }
}

/* Whoever had rpm's lock before us may have taken a package further. */
static void ask_for_updates(struct dnf_plan *plan)
{
    const char *key;
    json_t *copy;
    json_object_foreach(plan->updates, key, copy) {
        const char *present = json_get_text(json_object_get(plan->installed, key), "version");
        if (!present || version_compare(VERSION_RPM, json_get_text(copy, "version"), present,
                                        VERSION_WHOLE) > 0)
            json_put_flag(plan->asked, json_get_text(copy, "full"), true);
    }
}

static bool has_other_copy(json_t *installed, json_t *copy)
{
    const char *key;
    json_t *other;
    json_object_foreach(installed, key, other) {
        if (json_equal(json_object_get(other, "key"), json_object_get(copy, "key")) &&
            !json_equal(other, copy))
            return true;
    }
    return false;
}

/* An upgrade may move a package between `noarch` and the host's architecture. */
static void note_old_arch(struct dnf_plan *plan, json_t *copy)
{
    const char *key;
    json_t *old;
    json_object_foreach(plan->installed, key, old) {
        if (text_equal(key, json_get_text(old, "key")) &&
            text_equal(json_get_text(old, "name"), json_get_text(copy, "name")) &&
            !json_object_get(plan->installed, json_get_text(copy, "key")))
            json_put(plan->changes, key, json_null());
    }
}

static void note_row(struct dnf_plan *plan, const char *heading, json_t *copy, json_t *removed)
{
    bool removes = text_starts_with(heading, "Removing");
    bool replaces =
        text_starts_with(heading, "Upgrading") || text_starts_with(heading, "Downgrading");
    if (!removes && !replaces && !text_starts_with(heading, "Installing"))
        return;
    bool beside = !replaces && has_other_copy(plan->installed, copy);
    json_object_set(plan->changes, json_get_text(copy, beside ? "full" : "key"),
                    removes ? json_null() : copy);
    if (replaces)
        note_old_arch(plan, copy);
    if (removes && !json_object_get(plan->asked, json_get_text(copy, "full")))
        json_put_flag(removed, json_get_text(copy, "name"), true);
}

/* dnf has no other way to say what it would do than its table. That has headings such as
 * "Upgrading:", and under each, rows " NAME ARCH VERSION ...", which may be wrapped. A line
 * "     replacing  NAME.ARCH VERSION" tells of a package that goes because it is obsolete. */
static void read_table(struct dnf_plan *plan, const char *text, json_t *removed)
{
    const char *heading = "";
    char name[WORD_BYTES] = "", arch[WORD_BYTES], version[WORD_BYTES], old[WORD_BYTES];
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        size_t indent = strspn(line, " ");
        if (indent == 0) {
            heading = line;
        } else if (indent == 1 && sscanf(line, WORD WORD WORD, name, arch, version) == 3) {
            json_t *copy = rpm_copy_new(name, version, arch);
            if (copy)
                note_row(plan, heading, copy, removed);
            json_decref(copy);
        } else if (sscanf(line, " replacing " WORD, old) == 1 && !text_equal(old, name)) {
            json_put_flag(removed, old, true);
        }
    }
}

/* dnf exits with 1 both when it finds no way, and when it is told not to take the one it found. */
static int rehearse(struct dnf_plan *plan, struct error *err)
{
    struct buf answer = {0};
    json_t *removed = json_object();
    int status = tool_ask(plan->context, dnf_plan_command(plan, "--assumeno", NULL), &answer, err);
    read_table(plan, buf_text(&answer), removed);
    int rc = status < 0 ? -1 : 0;
    if (rc == 0 && json_object_size(removed) > 0)
        rc = refuse_removals(plan->spec, removed, err);
    else if (rc == 0 && json_object_size(plan->changes) == 0 && status == 0 && is_removal(plan))
        rc = error_set(err, HELD, name_of(plan));
    else if (rc == 0 && json_object_size(plan->changes) == 0)
        rc = error_set(err, "dnf finds no way to %s %s; the output of the fix says why",
                       is_removal(plan) ? "remove" : "install", name_of(plan));
    if (rc < 0)
        fix_add_output(plan->context, buf_text(&answer));
    json_decref(removed);
    buf_fini(&answer);
    return rc;
}

void dnf_plan_fini(struct dnf_plan *plan)
{
    json_set_ref(&plan->asked, NULL);
    json_set_ref(&plan->changes, NULL);
}

int dnf_plan_make(struct dnf_plan *plan, bool fresh, struct error *err)
{
    dnf_plan_fini(plan);
    plan->asked = json_object();
    plan->changes = json_object();
    if (plan->updates)
        ask_for_updates(plan);
    else if (is_removal(plan))
        ask_for_removal(plan);
    else if (ask_for_version(plan, fresh, err) < 0)
        return -1;
    return plan->updates && json_object_size(plan->asked) == 0 ? 0 : rehearse(plan, err);
}
