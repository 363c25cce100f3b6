/* The kind `service`.
 *
 * Input: {"unit"} or {"pid"}, with "watch" and "ready"; and for a unit "enabled" and "running".
 * Facts:
 *   running  true or false
 *   detail   optional: why it is stopped or not ready, in a few words
 * and, if it runs:
 *   ready    true or false
 *   changed  the watched paths whose content is not what the process started with, and last
 *            "its unit files" if that holds for them
 *   awaits_reload  optional: true if systemd has not read the unit's present files
 * and, if the input has "enabled" or "running":
 *   active     systemd's ActiveState of the unit
 *   unit_file  with "enabled": the word of `systemctl is-enabled`, or "not-found"
 *
 * The fixer's input is the probe's, with "restart". */
#include "checks/service.h"

#include <string.h>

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
    {.name = "enabled",
     .type = FIELD_FLAG,
     .flags = FIELD_INPUT | FIELD_ADDED | FIELD_REFUSES_CLASH},
    {.name = "running",
     .type = FIELD_FLAG,
     .flags = FIELD_INPUT | FIELD_ADDED | FIELD_REFUSES_CLASH},
    {0},
};

bool service_must_stop(json_t *spec)
{
    return json_is_false(json_object_get(spec, "running"));
}

static int validate_states(json_t *spec, struct error *err)
{
    const char *state = json_object_get(spec, "enabled")   ? "enabled"
                        : json_object_get(spec, "running") ? "running"
                                                           : NULL;
    if (state && !json_object_get(spec, "unit")) {
        error_invalid(err, "\"%s\" needs \"unit\", since it is systemd that sees to it", state);
        return error_within(err, state);
    }
    const char *other = json_object_get(spec, "watch")   ? "watch"
                        : json_object_get(spec, "ready") ? "ready"
                                                         : NULL;
    if (other && service_must_stop(spec)) {
        error_invalid(err, "\"%s\" has no meaning for a service with `running: false`", other);
        return error_within(err, other);
    }
    return 0;
}

static int validate(json_t *spec, struct error *err)
{
    if (validate_states(spec, err) < 0)
        return -1;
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

/* What is enabled only in /run is gone at the next boot. */
bool unit_file_meets(const char *state, bool enabled)
{
    static const char *const off[] = {"disabled", "enabled-runtime", "linked",    "linked-runtime",
                                      "masked",   "masked-runtime",  "not-found", NULL};
    return enabled ? text_equal(state, "enabled") : text_find(off, state) >= 0;
}

const char *unit_file_obstacle(const char *state)
{
    if (text_equal(state, "not-found"))
        return "there is no such unit";
    if (text_starts_with(state, "masked"))
        return "it is masked; `systemctl unmask` releases it";
    if (text_equal(state, "static"))
        return "it is static, with no [Install] section; leave out `enabled`, or give that to the "
               "unit that starts it";
    if (text_equal(state, "indirect"))
        return "it is enabled only indirectly; give `enabled` to its socket, timer or instance";
    if (text_equal(state, "generated") || text_equal(state, "transient"))
        return "it is made at run time, and has no file of its own; leave out `enabled`";
    if (!unit_file_meets(state, true) && !unit_file_meets(state, false))
        return "systemd finds fault with its file, or has it in a state that Muster does not know";
    return NULL;
}

static bool facts_make_sense(json_t *spec, json_t *facts)
{
    if ((json_object_get(spec, "enabled") && !json_get_text(facts, "unit_file")) ||
        (service_must_stop(spec) && !json_get_text(facts, "active")))
        return false;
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

static void judge_running(const char *name, json_t *spec, json_t *facts, struct verdict *verdict)
{
    const char *detail = json_get_text_or(facts, "detail", "");
    const char *colon = *detail ? ": " : "";
    json_t *changed = json_object_get(facts, "changed");

    if (!json_get_flag(facts, "running")) {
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

/* A unit that dies again and again has no process for most of the time, but is not stopped. */
static void judge_stopped(const char *name, json_t *facts, struct verdict *verdict)
{
    const char *active = json_get_text(facts, "active");
    bool stopped = text_equal(active, "inactive") || text_equal(active, "failed");
    const char *seen = stopped ? "stopped" : json_get_flag(facts, "running") ? "running" : active;
    verdict_give(verdict, stopped ? STATUS_IN_SYNC : STATUS_OUT_OF_SYNC, "%.100s is %.32s%s", name,
                 seen, stopped ? "" : ", expected stopped");
    verdict_add_expected_seen(verdict, "stopped", seen);
}

/* Add to the verdict on whether it runs. */
static void judge_enabled(const char *name, bool enabled, const char *state,
                          struct verdict *verdict)
{
    const char *expected = enabled ? "enabled" : "disabled", *obstacle = unit_file_obstacle(state);
    char earlier[sizeof(verdict->reason)];
    memcpy(earlier, verdict->reason, sizeof(earlier));
    verdict_add_expected_seen(verdict, expected, state);

    if (unit_file_meets(state, enabled))
        verdict_give(verdict, verdict->status, "%s%s", earlier,
                     verdict->status != STATUS_IN_SYNC ? ""
                     : enabled                         ? ", and starts at boot"
                                                       : ", and does not start at boot");
    else if (text_equal(state, "not-found"))
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "there is no unit %.100s, expected enabled",
                     name);
    else if (obstacle)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.100s cannot be %s: %s", name, expected,
                     obstacle);
    else
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.400s; it %s at boot, expected %s", earlier,
                     enabled ? "does not start" : "starts", expected);
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    const char *name = json_get_text_or(spec, "unit", "the service");
    if (!facts_make_sense(spec, facts)) {
        verdict_garbled(verdict);
        return;
    }
    if (service_must_stop(spec))
        judge_stopped(name, facts, verdict);
    else
        judge_running(name, spec, facts, verdict);
    if (json_object_get(spec, "enabled"))
        judge_enabled(name, json_get_flag(spec, "enabled"), json_get_text(facts, "unit_file"),
                      verdict);
}

static json_t *fix(json_t *spec, json_t *facts)
{
    (void)facts;
    return json_copy(spec);
}

/* An undo restarts the service, which therefore has its present files even if it had not before.
 * It may also start a unit that had failed, so only one that was inactive is promised to be so. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    bool is_well = json_get_flag(facts, "running") && json_get_flag(facts, "ready");
    if (!is_well && !text_equal(json_get_text(facts, "active"), "inactive"))
        return NULL;
    json_t *part = json_pack("{sb sb}", "running", is_well, "ready", is_well);
    const char *state = json_get_text(facts, "unit_file");
    if (state)
        json_put_flag(part, "enabled", unit_file_meets(state, true));
    return part;
}

static bool contradicts(json_t *spec, json_t *other)
{
    if (!json_get_text(spec, "unit") || !json_get_text(other, "unit"))
        return false;
    json_t *enabled = json_object_get(spec, "enabled"), *theirs = json_object_get(other, "enabled");
    return service_must_stop(spec) != service_must_stop(other) ||
           (enabled && theirs && !json_equal(enabled, theirs));
}

const struct check_kind service_kind = {
    .name = "service",
    .fields = fields,
    .places = CHECK_ON_AGENT,
    .owned_keys = (const char *const[]){"unit", NULL},
    .contradicts = contradicts,
    .validate = validate,
    .bind = bind,
    .judge = judge,
    .fix_input = fix,
    .restorable_facts = restorable_facts,
    .watch_key = "watch",
};
