/* The kind `package`.
 *
 * Input: {"name"}. Facts:
 *   manager    "dpkg" or "rpm", whose rules order the versions
 *   installed  a list of {"version", "arch"}; empty if the package is not installed
 *   state      optional: dpkg's word for a copy that is neither installed nor gone: "config-files",
 *              or that of one which is half done, such as "unpacked"
 *   held       optional: true if dpkg has it on hold
 * The input of its fix is the bound spec: {"name", "version" (optional), "absent" (optional)}. */
#include "checks/package.h"

#include <stdlib.h>
#include <string.h>

#include "checks/judge.h"
#include "checks/kinds.h"
#include "checks/validate.h"
#include "checks/values/constraint.h"

/* The judge compares each installed copy with every other, so facts with more give `unknown`. */
#define COPIES_MAX 256

static int package_name_check(const char *name, struct error *err)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+.:-~^";
    if (!name[0] || name[strspn(name, allowed)] || strchr("+.:-~^", name[0]))
        return error_invalid(err, "\"%.200s\" is not the name of one package", name);
    return 0;
}

static int check_name(json_t **value, struct error *err)
{
    const char *name = json_string_value(*value);
    return text_has_variable(name) ? 0 : package_name_check(name, err);
}

static int check_version(json_t **value, struct error *err)
{
    struct constraint constraint;
    const char *text = json_string_value(*value);
    return text_has_variable(text) ? 0 : constraint_parse(text, &constraint, err);
}

static const struct field fields[] = {
    {.name = "name", .flags = FIELD_REQUIRED | FIELD_INPUT, .max = 255, .check = check_name},
    {.name = "version", .check = check_version},
    {.name = "absent", .type = FIELD_FLAG},
    {0},
};

static int validate(json_t *spec, struct error *err)
{
    if (json_get_flag(spec, "absent") && json_object_get(spec, "version"))
        return refuse_key_pair("absent", "version", err);
    return 0;
}

static bool copies_make_sense(json_t *copies)
{
    if (!json_is_array(copies))
        return false;
    for (size_t i = 0; i < json_array_size(copies); i++) {
        if (!*json_get_text_or(json_array_get(copies, i), "version", ""))
            return false;
    }
    return true;
}

/* rpm keeps old kernels beside the new one. Only the newest of each architecture is judged. */
static bool is_superseded(json_t *copy, json_t *copies, enum version_rules rules)
{
    for (size_t i = 0; i < json_array_size(copies); i++) {
        json_t *other = json_array_get(copies, i);
        if (text_equal(json_get_text(other, "arch"), json_get_text(copy, "arch")) &&
            version_compare(rules, json_get_text(other, "version"), json_get_text(copy, "version"),
                            VERSION_WHOLE) > 0)
            return true;
    }
    return false;
}

/* The copy that decides the verdict: the first to miss the constraint, or else any that counts. */
static json_t *deciding_copy(json_t *copies, const struct constraint *constraint,
                             enum version_rules rules)
{
    json_t *deciding = json_array_get(copies, 0);
    for (size_t i = 0; i < json_array_size(copies); i++) {
        json_t *copy = json_array_get(copies, i);
        if (is_superseded(copy, copies, rules))
            continue;
        deciding = copy;
        if (constraint_test(constraint, rules, json_get_text(copy, "version")) == CONSTRAINT_UNMET)
            break;
    }
    return deciding;
}

static void judge_installed(json_t *spec, json_t *copies, enum version_rules rules,
                            struct verdict *verdict)
{
    const char *name = json_get_text(spec, "name");
    const char *wanted = json_get_text(spec, "version");
    bool absent = json_get_flag(spec, "absent");
    const char *expected = absent ? "absent" : wanted ? wanted : "any version";

    struct error err;
    struct constraint constraint = {0};
    if (wanted && constraint_parse(wanted, &constraint, &err) < 0) {
        verdict_give(verdict, STATUS_UNKNOWN, "%s", err.text);
        return;
    }
    json_t *copy = deciding_copy(copies, &constraint, rules);
    const char *version = json_get_text(copy, "version"), *arch = json_get_text(copy, "arch");
    enum constraint_result result = constraint_test(&constraint, rules, version);
    char *seen = json_array_size(copies) > 1 && arch ? xasprintf("%.128s (%.32s)", version, arch)
                                                     : xasprintf("%.128s", version);

    if (absent || result == CONSTRAINT_UNMET)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%s is %s, expected %s", name, seen, expected);
    else if (result == CONSTRAINT_MET_BY_EPOCH)
        verdict_give(verdict, STATUS_IN_SYNC, "%s is %s, which meets %s only through its epoch",
                     name, seen, expected);
    else
        verdict_give(verdict, STATUS_IN_SYNC, "%s is %s", name, seen);
    verdict_add_expected_seen(verdict, expected, seen);
    free(seen);
}

static void judge_missing(json_t *spec, const char *state, struct verdict *verdict)
{
    const char *name = json_get_text(spec, "name");
    bool absent = json_get_flag(spec, "absent");
    const char *expected = absent ? "absent" : json_get_text_or(spec, "version", "any version");
    char *seen = state ? xasprintf("not installed (%.32s)", state) : xstrdup("not installed");

    if (absent)
        verdict_give(verdict, STATUS_IN_SYNC, "%s is %s", name, seen);
    else
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%s is %s, expected %s", name, seen, expected);
    verdict_add_expected_seen(verdict, expected, seen);
    free(seen);
}

bool package_is_half_done(json_t *facts)
{
    const char *state = json_get_text(facts, "state");
    return state && !text_equal(state, "config-files");
}

static void judge_half_done(json_t *spec, const char *state, struct verdict *verdict)
{
    const char *expected =
        json_get_flag(spec, "absent") ? "absent" : json_get_text_or(spec, "version", "any version");
    char *seen = xasprintf("only partly installed (%.32s)", state);
    verdict_give(verdict, STATUS_OUT_OF_SYNC, "%s is %s, expected %s", json_get_text(spec, "name"),
                 seen, expected);
    verdict_add_expected_seen(verdict, expected, seen);
    free(seen);
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    static const char *const managers[] = {[VERSION_DPKG] = "dpkg", [VERSION_RPM] = "rpm", NULL};
    int rules = text_find(managers, json_get_text(facts, "manager"));
    json_t *copies = json_object_get(facts, "installed");

    if (json_array_size(copies) > COPIES_MAX)
        verdict_give(verdict, STATUS_UNKNOWN, "more than %d copies of it are installed",
                     COPIES_MAX);
    else if (rules < 0 || !copies_make_sense(copies))
        verdict_garbled(verdict);
    else if (package_is_half_done(facts))
        judge_half_done(spec, json_get_text(facts, "state"), verdict);
    else if (json_array_size(copies) == 0)
        judge_missing(spec, json_get_text(facts, "state"), verdict);
    else
        judge_installed(spec, copies, (enum version_rules)rules, verdict);
}

bool package_is_in_sync(json_t *spec, json_t *facts)
{
    struct verdict verdict = {.status = STATUS_UNKNOWN};
    judge(spec, facts, 0, &verdict);
    return verdict.status == STATUS_IN_SYNC;
}

int package_spec_check(json_t *spec, struct error *err)
{
    struct constraint constraint;
    const char *version = json_get_text(spec, "version");
    if (version && constraint_parse(version, &constraint, err) < 0)
        return error_prefix(err, "version");
    return package_name_check(json_get_text_or(spec, "name", ""), err);
}

static json_t *fix_input(json_t *spec, json_t *facts)
{
    (void)facts;
    return json_pack("{sO sO* sO*}", "name", json_object_get(spec, "name"), "version",
                     json_object_get(spec, "version"), "absent", json_object_get(spec, "absent"));
}

/* An undo does not tear a package half out again, and leaves holds to the host's owner. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    if (package_is_half_done(facts))
        return NULL;
    return json_pack("{sO*}", "installed", json_object_get(facts, "installed"));
}

static bool contradicts(json_t *spec, json_t *other)
{
    if (!text_equal(json_get_text(spec, "name"), json_get_text(other, "name")))
        return false;
    struct error ignored;
    struct constraint own, theirs;
    return json_get_flag(spec, "absent") != json_get_flag(other, "absent") ||
           (constraint_parse(json_get_text_or(spec, "version", ""), &own, &ignored) == 0 &&
            constraint_parse(json_get_text_or(other, "version", ""), &theirs, &ignored) == 0 &&
            constraint_excludes(&own, &theirs));
}

const struct check_kind package_kind = {
    .name = "package",
    .fields = fields,
    .places = CHECK_ON_AGENT,
    .owned_keys = (const char *const[]){"name", NULL},
    .contradicts = contradicts,
    .validate = validate,
    .bind = package_spec_check,
    .judge = judge,
    .fix_input = fix_input,
    .restorable_facts = restorable_facts,
};
