/* The kind `sysctl`.
 *
 * Input: {"name"}. Facts:
 *   running  the kernel's value, or null if it has no such setting
 *   stored   the lines that have the last word: one for the sysctl.d folders, then one for
 *            /etc/sysctl.conf, if they have any. Each has "file" and "value", and perhaps the flags
 *              overrides    it counts for more than the fix's own file would
 *              not_at_boot  only `sysctl --system` reads it
 *
 * The fixer's input: "name" and "value". */
#include "checks/sysctl.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "checks/judge.h"
#include "checks/kinds.h"
#include "checks/validate.h"

/* The name becomes part of a file's name, so a longer one is refused. */
#define SYSCTL_NAME_BYTES_MAX 200
#define WHITE_SPACE " \t\r\n"

static bool has_dots_as_separators(const char *name)
{
    return name[strcspn(name, "./")] == '.';
}

/* Turn one spelling into the other. A ${variable} stays as it is. */
static char *swap_separators(const char *name)
{
    char *swapped = xstrdup(name);
    for (char *c = swapped; *c; c++) {
        if (text_starts_with(c, "${") && strchr(c, '}'))
            c = strchr(c, '}');
        else if (*c == '.' || *c == '/')
            *c = *c == '.' ? '/' : '.';
    }
    return swapped;
}

char *sysctl_path(const char *name)
{
    return has_dots_as_separators(name) ? swap_separators(name) : xstrdup(name);
}

static char *dotted_name(const char *name)
{
    return has_dots_as_separators(name) ? xstrdup(name) : swap_separators(name);
}

/* Letters sort after the digits with which other files start. No name holds a '+'. */
char *sysctl_own_file(const char *name)
{
    char *dotted = dotted_name(name);
    for (char *slash = dotted; (slash = strchr(slash, '/'));)
        *slash = '+';
    char *path = xasprintf(SYSCTL_OWN_FOLDER "/zz-muster-%s.conf", dotted);
    free(dotted);
    return path;
}

/* Every separator lies between two words, which rules out ".." in both spellings. */
static bool is_name(const char *name)
{
    for (const char *c = name; *c; c++) {
        bool separates = *c == '.' || *c == '/';
        if (separates ? !c[1] || strchr("./", c[1])
                      : !isalnum((unsigned char)*c) && !strchr("_-", *c))
            return false;
    }
    return isalpha((unsigned char)name[0]) && strpbrk(name, "./");
}

int sysctl_name_check(const char *name, struct error *err)
{
    if (strlen(name) > SYSCTL_NAME_BYTES_MAX)
        return error_invalid(err, "longer than the limit of %d bytes", SYSCTL_NAME_BYTES_MAX);
    if (is_name(name))
        return 0;
    return error_invalid(err,
                         "\"%s\" is not a kernel setting such as net.ipv4.ip_forward; use letters, "
                         "digits, '_' and '-', with one '.' or '/' between the parts",
                         name);
}

int sysctl_value_check(const char *value, struct error *err)
{
    for (const char *c = value; *c; c++) {
        if (iscntrl((unsigned char)*c) && *c != '\t')
            return error_invalid(err, "must be one line, with no newline or control character");
    }
    return 0;
}

bool sysctl_values_equal(const char *value, const char *other)
{
    for (;;) {
        value += strspn(value, WHITE_SPACE);
        other += strspn(other, WHITE_SPACE);
        size_t length = strcspn(value, WHITE_SPACE);
        if (length != strcspn(other, WHITE_SPACE) || memcmp(value, other, length) != 0)
            return false;
        if (length == 0)
            return true;
        value += length;
        other += length;
    }
}

/* Both spellings become the one with dots, so that two checks of one setting are seen to be so. */
static int respell(json_t **value, struct error *err)
{
    if (sysctl_name_check(json_string_value(*value), err) < 0)
        return -1;
    char *dotted = dotted_name(json_string_value(*value));
    json_decref(*value);
    *value = json_string(dotted);
    free(dotted);
    return 0;
}

static int check_name(json_t **value, struct error *err)
{
    return text_has_variable(json_string_value(*value)) ? 0 : respell(value, err);
}

static int check_value(json_t **value, struct error *err)
{
    return sysctl_value_check(json_string_value(*value), err);
}

static const struct field fields[] = {
    {.name = "name",
     .flags = FIELD_REQUIRED | FIELD_INPUT | FIELD_REFUSES_CLASH,
     .check = check_name},
    {.name = "value", .flags = FIELD_REQUIRED | FIELD_MAY_BE_EMPTY, .check = check_value},
    {0},
};

static int bind(json_t *spec, struct error *err)
{
    if (spec_reread(spec, "name", respell, err) < 0)
        return -1;
    return spec_reread(spec, "value", check_value, err);
}

struct shown_value {
    char text[100];
};

static struct shown_value shown(const char *value)
{
    struct shown_value result = {"empty"};
    if (!sysctl_values_equal(value, ""))
        text_clean(result.text, sizeof(result.text), value, strlen(value));
    return result;
}

static bool facts_make_sense(json_t *facts)
{
    json_t *running = json_object_get(facts, "running"), *line;
    json_t *stored = json_object_get(facts, "stored");
    size_t i;
    json_array_foreach(stored, i, line) {
        if (!json_get_text(line, "file") || !json_get_text(line, "value"))
            return false;
    }
    return json_is_array(stored) && (json_is_string(running) || json_is_null(running));
}

/* Say why the value would not last, if it would not. */
static void describe_stored(json_t *stored, const char *wanted, struct buf *trouble)
{
    for (size_t i = json_array_size(stored); i-- > 0;) {
        json_t *line = json_array_get(stored, i);
        if (sysctl_values_equal(json_get_text(line, "value"), wanted))
            continue;
        buf_printf(trouble, "%.150s sets it to %s%s", json_get_text(line, "file"),
                   shown(json_get_text(line, "value")).text,
                   json_get_flag(line, "overrides") ? ", and overrides Muster's file" : "");
        return;
    }
    json_t *first = json_array_get(stored, 0);
    if (!first)
        buf_add_text(trouble, "no file sets it at boot");
    else if (json_get_flag(first, "not_at_boot"))
        buf_printf(trouble, "only %.150s sets it, which this host does not read at boot",
                   json_get_text(first, "file"));
}

static void judge_values(const char *name, const char *wanted, const char *running, json_t *stored,
                         struct verdict *verdict)
{
    struct buf trouble = {0};
    describe_stored(stored, wanted, &trouble);
    if (!sysctl_values_equal(running, wanted))
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%s is %s, expected %s%s%s", name,
                     shown(running).text, shown(wanted).text, trouble.length ? "; " : "",
                     buf_text(&trouble));
    else if (trouble.length)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%s is %s for now, but %s", name,
                     shown(wanted).text, trouble.data);
    else
        verdict_give(verdict, STATUS_IN_SYNC, "%s is %s, now and at boot", name,
                     shown(wanted).text);
    verdict_add_expected_seen(verdict, shown(wanted).text, shown(running).text);
    verdict_add_expected_seen(verdict, "persistent",
                              trouble.length ? "not persistent" : "persistent");
    buf_fini(&trouble);
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    const char *name = json_get_text(spec, "name"), *wanted = json_get_text(spec, "value");
    const char *running = json_get_text(facts, "running");
    if (!facts_make_sense(facts)) {
        verdict_garbled(verdict);
    } else if (running) {
        judge_values(name, wanted, running, json_object_get(facts, "stored"), verdict);
    } else {
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "the kernel has no setting %s; its module or interface may be missing", name);
        verdict_add_expected_seen(verdict, shown(wanted).text, "no such setting");
    }
}

static json_t *fix_input(json_t *spec, json_t *facts)
{
    (void)facts;
    return json_copy(spec);
}

/* A setting that was missing came with a module or an interface, which an undo may leave behind. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    return json_get_text(facts, "running") ? json_incref(facts) : NULL;
}

static bool contradicts(json_t *spec, json_t *other)
{
    return !other ||
           (text_equal(json_get_text(spec, "name"), json_get_text(other, "name")) &&
            !sysctl_values_equal(json_get_text(spec, "value"), json_get_text(other, "value")));
}

static char *implied_file(json_t *spec)
{
    return sysctl_own_file(json_get_text(spec, "name"));
}

const struct check_kind sysctl_kind = {
    .name = "sysctl",
    .fields = fields,
    .places = CHECK_ON_AGENT,
    .owned_keys = (const char *const[]){"name", NULL},
    .contradicts = contradicts,
    .implied_file = implied_file,
    .bind = bind,
    .judge = judge,
    .fix_input = fix_input,
    .restorable_facts = restorable_facts,
};
