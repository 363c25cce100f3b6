#include "cli/views/report_view.h"

#include <stdio.h>

#include "cli/output/table.h"
#include "cli/output/terminal.h"
#include "cli/views/diff_view.h"

static const struct report_action {
    const char *name;
    const char *past; /* Also the key of its count. */
    char sign;
    enum tone tone;
} actions[] = {
    {"create", "created", '+', TONE_GOOD},
    {"change", "changed", '~', TONE_DOUBTFUL},
    {"delete", "deleted", '-', TONE_BAD},
};

static uint64_t count_in(const json_t *object, const char *key)
{
    return (uint64_t)json_get_int(object, key, 0);
}

static const char *noun_of(const char *section)
{
    static const struct {
        const char *section, *noun;
    } rows[] = {
        {"groups", "group"},
        {"subclouds", "subcloud"},
        {"checks", "check"},
        {"policies", "policy"},
        {"vars", "variable"},
        {"hosts", "host"},
        {"users", "user"},
        {"secrets", "secret"},
        {"join-tokens", "join token"},
        {"suppressions", "suppression"},
        {"rollouts", "rollout"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        if (text_equal(rows[i].section, section))
            return rows[i].noun;
    }
    return section;
}

static const struct report_action *action_of(const json_t *change)
{
    for (size_t i = 0; i < ARRAY_LEN(actions); i++) {
        if (text_equal(actions[i].name, json_get_text(change, "action")))
            return &actions[i];
    }
    return NULL;
}

void report_print_change(const json_t *change)
{
    const struct report_action *action = action_of(change);
    if (!action)
        return;
    print_span(action->tone, "%c %s %s", action->sign,
               noun_of(json_get_text_or(change, "section", "")),
               json_get_text_or(change, "name", ""));
    json_t *keys = json_object_get(change, "keys");
    struct buf text = {0};
    if (json_array_size(keys) > 0) {
        buf_add_text(&text, ": ");
        cell_format(&text, keys);
    }
    print_line("%s", buf_text(&text));
    buf_fini(&text);
    changed_values_print(change);
    diffs_print(json_object_get(change, "diffs"));
}

void report_print_left_out(const json_t *report)
{
    uint64_t left_out = count_in(report, "values_left_out");
    if (left_out > 0)
        print_line("! the values of %s are left out, since one reply holds no more",
                   count_of(left_out, "change").text);
}

static void print_changes(const struct report_action *action, const json_t *report)
{
    uint64_t listed = 0, total = count_in(report, action->past);
    size_t i;
    const json_t *change;
    json_array_foreach(json_object_get(report, "changes"), i, change) {
        if ((listed < REPORT_LISTED_MAX || json_object_get(change, "diffs")) &&
            action_of(change) == action) {
            report_print_change(change);
            listed++;
        }
    }
    if (total > listed)
        print_line("%c and %s more", action->sign, count_text(total - listed).text);
}

static void print_reach(const json_t *reach)
{
    static const struct {
        const char *key, *effect;
    } effects[] = {
        {"out_of_sync", "would go out of sync"},
        {"in_sync", "would match again"},
        {"unknown", "would need an audit to tell"},
        {"dropped", "would no longer be checked"},
    };
    const char *check = json_get_text_or(reach, "check", "");
    bool any = false;
    for (size_t i = 0; i < ARRAY_LEN(effects); i++) {
        uint64_t count = count_in(reach, effects[i].key);
        if (count > 0)
            print_line("%s: %s %s", check, count_of(count, "subcloud").text, effects[i].effect);
        any |= count > 0;
    }
    if (!any && count_in(reach, "subclouds") == 0)
        print_line("%s: would apply to nothing yet, since no host matches", check);
    else if (!any)
        print_line("%s: would apply to %s, with no change of status", check,
                   count_of(count_in(reach, "subclouds"), "subcloud").text);
    if (json_get_text(reach, "why"))
        print_line("%s: could not be applied on %s, such as %s", check,
                   count_of(count_in(reach, "cannot_apply"), "host").text,
                   json_get_text(reach, "why"));
    if (json_get_text(reach, "enforce"))
        print_line("%s: is enforced, so Muster would change hosts by itself, under the policy %s",
                   check, json_get_text(reach, "enforce"));
}

static void print_totals(const json_t *report)
{
    bool dry_run = json_get_flag(report, "dry_run");
    progress_clear();
    fputs(dry_run ? "Dry run: " : "Applied: ", stdout);
    for (size_t i = 0; i < ARRAY_LEN(actions); i++)
        printf("%s %s%s, ", count_text(count_in(report, actions[i].past)).text,
               dry_run ? "to " : "", dry_run ? actions[i].name : actions[i].past);
    printf("%s unchanged.\n", count_text(count_in(report, "unchanged")).text);
}

void report_print(json_t *report)
{
    for (size_t i = 0; i < ARRAY_LEN(actions); i++)
        print_changes(&actions[i], report);
    report_print_left_out(report);

    size_t i;
    const json_t *item;
    json_array_foreach(json_object_get(report, "kept"), i, item) {
        if (json_is_string(item))
            print_line("! subcloud %s is kept: it has joined hosts, so only `muster subcloud "
                       "delete` removes it",
                       json_string_value(item));
    }
    json_array_foreach(json_object_get(report, "warnings"), i, item) {
        if (json_is_string(item))
            print_note("warning: %s", json_string_value(item));
    }
    json_array_foreach(json_object_get(report, "unpruned"), i, item) {
        if (json_is_string(item))
            print_note("no file has the section `%s`, so --prune leaves it alone; to delete all "
                       "of it, give the section with nothing in it",
                       json_string_value(item));
    }
    print_totals(report);
    json_array_foreach(json_object_get(report, "reach"), i, item)
        print_reach(item);
    if (json_get_flag(report, "dry_run"))
        return; /* Its reach has said which checks are enforced. */
    json_array_foreach(json_object_get(report, "enforced"), i, item)
        print_line("%s: is enforced, so Muster will change hosts by itself, under the policy %s",
                   json_get_text_or(item, "check", ""), json_get_text_or(item, "policy", ""));
}
