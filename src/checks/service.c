/* The kind `service`.
 *
 * Input: {"unit"} or {"pid"}, with "watch" and "ready". Facts:
 *   running  true or false
 *   detail   optional: why it is stopped or not ready, in a few words
 * and, if it runs:
 *   ready    true or false
 *   changed  the watched paths whose content is not what the process started with, and last
 *            "its unit files" if that holds for them
 *   awaits_reload  optional: true if systemd has not read the unit's present files
 *
 * The fixer's input is the probe's, with "restart". */
#include "checks/judge.h"
#include "checks/kinds.h"
#include "checks/validate.h"

/* The agent watches every name along each path, and has a bounded number of watches for one check.
 * A spec with more paths is refused. */
#define WATCHED_MAX 64

static int read_unit(json_t **value, struct error *err)
{
    const char *unit = json_string_value(*value);
    return text_has_variable(unit) ? 0 : unit_name_check(unit, err);
}

static int check_paths(json_t *paths, bool expanded, struct error *err)
{
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        if ((expanded || !text_starts_with(path, "${")) && path_check(path, err) < 0)
            return -1;
    }
    return 0;
}

static int read_watch(json_t **value, struct error *err)
{
    if (json_array_size(*value) > WATCHED_MAX)
        return error_invalid(err, "a service can watch at most %d files", WATCHED_MAX);
    return check_paths(*value, false, err);
}

static const struct field fields[] = {
    {.name = "unit", .flags = FIELD_INPUT, .check = read_unit},
    {.name = "pid", .type = FIELD_ARGV, .flags = FIELD_INPUT | FIELD_PRIVATE},
    {.name = "restart", .type = FIELD_ARGV, .flags = FIELD_PRIVATE},
    {.name = "watch", .type = FIELD_LIST, .flags = FIELD_INPUT, .check = read_watch},
    {.name = "ready", .type = FIELD_ARGV, .flags = FIELD_INPUT | FIELD_PRIVATE},
    {0},
};

static int validate(json_t *spec, struct error *err)
{
    bool has_pid = json_object_get(spec, "pid"), has_restart = json_object_get(spec, "restart");
    if (json_object_get(spec, "unit"))
        return has_pid || has_restart ? refuse_key_pair("unit", has_pid ? "pid" : "restart", err)
                                      : 0;
    if (!has_pid)
        return error_invalid(err, "a service needs \"unit\", or \"pid\" with \"restart\"");
    if (!has_restart) {
        error_invalid(err, "\"pid\" needs \"restart\", the command that restarts the service");
        return error_within(err, "pid");
    }
    return 0;
}

static int bind(json_t *spec, struct error *err)
{
    const char *unit = json_get_text(spec, "unit");
    if (unit && unit_name_check(unit, err) < 0)
        return -1;
    return check_paths(json_object_get(spec, "watch"), true, err);
}

static bool facts_make_sense(json_t *facts)
{
    json_t *running = json_object_get(facts, "running");
    json_t *changed = json_object_get(facts, "changed");
    if (!json_is_true(running))
        return json_is_false(running);
    return json_is_boolean(json_object_get(facts, "ready")) && json_is_array(changed) &&
           (json_array_size(changed) == 0 || json_is_string(json_array_get(changed, 0)));
}

static void judge_changes(const char *name, json_t *changed, bool awaits_reload,
                          struct verdict *verdict)
{
    /* The entry "its unit files" is not counted as a further file, since those may be among the
     * watched ones. */
    size_t count = json_array_size(changed), others = count - 1;
    const char *last = json_string_value(json_array_get(changed, count - 1));
    if (others > 0 && last && last[0] != '/')
        others--;
    verdict_give(verdict, STATUS_OUT_OF_SYNC,
                 "%.100s needs %sa restart: %.200s%s%s changed since it started", name,
                 awaits_reload ? "a daemon-reload and " : "",
                 json_string_value(json_array_get(changed, 0)), others ? " and " : "",
                 others ? count_of(others, "other file").text : "");
    verdict_add_expected_seen(verdict, "started with its present files",
                              "started with older files");
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    const char *name = json_get_text_or(spec, "unit", "the service");
    const char *detail = json_get_text_or(facts, "detail", "");
    const char *colon = *detail ? ": " : "";
    json_t *changed = json_object_get(facts, "changed");

    if (!facts_make_sense(facts)) {
        verdict_garbled(verdict);
    } else if (!json_get_flag(facts, "running")) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.100s is stopped%s%.300s", name, colon, detail);
        verdict_add_expected_seen(verdict, "running", "stopped");
        verdict->urgent = true;
    } else if (!json_get_flag(facts, "ready")) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.100s is not ready%s%.300s", name, colon,
                     detail);
        verdict_add_expected_seen(verdict, "ready", "not ready");
    } else if (json_array_size(changed) > 0) {
        judge_changes(name, changed, json_get_flag(facts, "awaits_reload"), verdict);
    } else {
        bool watches = json_array_size(json_object_get(spec, "watch")) > 0;
        verdict_give(verdict, STATUS_IN_SYNC, "%.100s is running%s", name,
                     watches ? " with its present files" : "");
        verdict_add_expected_seen(verdict, "running", "running");
    }
}

static json_t *fix(json_t *spec, json_t *facts)
{
    (void)facts;
    return json_copy(spec);
}

/* An undo restarts the service, which therefore has its present files even if it had not before. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    bool is_well = json_get_flag(facts, "running") && json_get_flag(facts, "ready");
    return is_well ? json_pack("{sb sb}", "running", true, "ready", true) : NULL;
}

const struct check_kind service_kind = {
    .name = "service",
    .fields = fields,
    .places = CHECK_ON_AGENT,
    .validate = validate,
    .bind = bind,
    .judge = judge,
    .fix_input = fix,
    .restorable_facts = restorable_facts,
    .watch_key = "watch",
};
