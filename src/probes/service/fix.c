#include "probes/service/fix.h"

#include "checks/service.h"
#include "probes/frame/execute.h"
#include "probes/package/changes.h"
#include "probes/service/enable.h"
#include "probes/service/find.h"
#include "probes/service/restart.h"
#include "probes/service/unit.h"
#include "sys/clock.h"

/* A service that did not run before may never get ready, and must not use up the undo's time. */
#define DOUBTFUL_START_MS_MAX (30 * SECOND_MS)

static const char *describe(const struct saving *saving, json_t *input,
                            const struct service_state *state)
{
    if (state->running)
        return "running";
    bool stopped_on_purpose = json_get_text(input, "unit") && state->inactive;
    return stopped_on_purpose || saving->entries_before == 0 ? "stopped" : "dead";
}

/* What a fix finds, and what it will do. */
struct service_plan {
    struct service_state before;
    struct unit_file file; /* Only if the input has "enabled". */
    bool switches, spares; /* As the entry's `switched` and `spared`. */
};

static int make_plan(const struct probe_context *host, json_t *input, struct service_plan *plan,
                     struct error *err)
{
    const char *unit = json_get_text(input, "unit");
    if (service_find(host, input, &plan->before, err) < 0)
        return -1;
    if (!unit || !json_object_get(input, "enabled"))
        return 0;
    if (service_find_unit_file(host, unit, &plan->before, &plan->file, err) < 0)
        return -1;
    int rc = service_plan_enabling(&plan->file, json_get_flag(input, "enabled"), err);
    plan->switches = rc > 0;
    plan->spares =
        plan->switches && !service_must_stop(input) && service_is_well(host, input, &plan->before);
    return rc < 0 ? -1 : 0;
}

static int save_state(struct fix_context *context, json_t *input, const struct service_plan *plan,
                      struct error *err)
{
    struct saving *saving = &context->saving;
    if (saved_step_find(saving->step, "service", "check", context->check))
        return 0;
    json_t *entry = json_pack("{so sO ss}", "check", json_text(context->check), "input", input,
                              "was", describe(saving, input, &plan->before));
    json_put_flag(entry, "missing", plan->before.missing);
    json_put_flag(entry, "switched", plan->switches);
    json_put_flag(entry, "spared", plan->spares);
    json_put_int(entry, "timeout_ms", context->host.deadline_ms - clock_mono_ms());
    return saving_add(saving, "service", entry, err);
}

static int restart_or_stop(struct fix_context *context, json_t *input, struct service_state *before,
                           struct error *err)
{
    const char *unit = json_get_text(input, "unit");
    if (unit && service_must_stop(input))
        return before->inactive || before->failed ? 0
                                                  : service_tell_unit(context, "stop", unit, err);
    int done = service_reload_if_needed(context, input, before, err);
    if (done != 0)
        return done < 0 ? -1 : 0;
    return service_restart(context, input, before, NEVER, err);
}

/* Enabling comes last, so that a unit which cannot start is not left to fail at each boot. */
int service_fix(struct fix_context *context, json_t *input, struct error *err)
{
    struct saving *saving = &context->saving;
    struct service_plan plan = {0};
    if (make_plan(&context->host, input, &plan, err) < 0)
        return saving_fail_untouched(saving);
    if (saving_is_wanted(saving) && save_state(context, input, &plan, err) < 0 &&
        saving_fall_short(saving, err) < 0)
        return -1;
    struct service_state state = plan.before;
    if (!plan.spares && restart_or_stop(context, input, &state, err) < 0)
        return -1;
    if (!plan.switches)
        return 0;
    return service_set_enabled(context, plan.file.name, json_get_flag(input, "enabled"), err);
}

static bool was(const json_t *entry, const char *state)
{
    return text_equal(json_get_text(entry, "was"), state);
}

/* What the fix broke may be just what keeps the service from being found. */
static struct service_state find_anyhow(const struct fix_context *context, json_t *input)
{
    struct service_state state;
    struct error ignored;
    return service_find(&context->host, input, &state, &ignored) < 0 ? (struct service_state){0}
                                                                     : state;
}

static int stop_again(struct fix_context *context, const char *unit, struct error *err)
{
    if (service_tell_unit(context, "stop", unit, err) < 0)
        return -1;
    service_forget_failures(&context->host, unit);
    return 0;
}

/* The fix may not have got as far as the switch. */
static int switch_back(struct fix_context *context, json_t *input, const struct service_state *now,
                       struct error *err)
{
    bool was_enabled = !json_get_flag(input, "enabled");
    struct unit_file file;
    if (service_find_unit_file(&context->host, json_get_text(input, "unit"), now, &file, err) < 0)
        return -1;
    if (unit_file_meets(file.state.text, was_enabled))
        return 0;
    return service_set_enabled(context, file.name, was_enabled, err);
}

int service_undo_restore(struct fix_context *context, json_t *entry, struct error *err)
{
    json_t *input = json_object_get(entry, "input");
    const char *unit = json_get_text(input, "unit");
    bool stops = was(entry, "stopped"), switches = json_get_flag(entry, "switched");
    if (!unit || (!stops && !switches))
        return 0;
    struct service_state now = find_anyhow(context, input);
    struct error later; /* One failure does not stop the other half. `err` keeps the first. */
    bool failed = stops && !now.inactive && stop_again(context, unit, err) < 0;
    failed |= switches && switch_back(context, input, &now, failed ? &later : err) < 0;
    return failed ? error_prefix(err, "%s", json_get_text_or(entry, "check", "")) : 0;
}

/* The fix may have found a service running only because an earlier fix of the step had installed
 * it. systemd tells us if a unit is gone again; of other services we can only suspect it. */
static bool ran_before_step(const struct fix_context *context, json_t *entry, const char *unit)
{
    return was(entry, "running") && (unit || !changes_include_first_install(context));
}

static int clear_away_unit(struct fix_context *context, const char *unit,
                           const struct service_state *now, struct error *err)
{
    if (now->running && service_tell_unit(context, "stop", unit, err) < 0)
        return -1;
    service_forget_failures(&context->host, unit);
    return 0;
}

/* Each wait is bounded on its own, so that one service cannot use up the time of the others. */
static int restart_as_it_was(struct fix_context *context, json_t *entry, struct error *err)
{
    json_t *input = json_object_get(entry, "input");
    const char *unit = json_get_text(input, "unit");
    struct service_state now = find_anyhow(context, input);
    if (service_reload_if_needed(context, input, &now, err) < 0)
        return -1;
    if (now.missing && !json_get_flag(entry, "missing"))
        return clear_away_unit(context, unit, &now, err);
    /* Without a unit there is no way to stop it, but it must not go on with the new files. */
    if (was(entry, "stopped") && (unit || !now.running))
        return 0;
    if (json_get_flag(entry, "spared") && service_is_well(&context->host, input, &now))
        return 0;
    if (unit)
        service_forget_failures(&context->host, unit);

    int64_t now_ms = clock_mono_ms();
    if (ran_before_step(context, entry, unit))
        return service_restart(context, input, &now, now_ms + json_get_int(entry, "timeout_ms", 0),
                               err);
    int64_t wait_ms = min_ms((context->host.deadline_ms - now_ms) / 2, DOUBTFUL_START_MS_MAX);
    struct error tolerated;
    if (service_restart(context, input, &now, now_ms + wait_ms, &tolerated) < 0)
        fix_add_output(context, tolerated.text);
    return 0;
}

int service_undo_restart(struct fix_context *context, json_t *entry, struct error *err)
{
    if (restart_as_it_was(context, entry, err) < 0)
        return error_prefix(err, "%s", json_get_text_or(entry, "check", ""));
    return 0;
}
