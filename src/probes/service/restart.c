#include "probes/service/restart.h"

#include <poll.h>
#include <string.h>

#include "probes/frame/execute.h"
#include "probes/service/files.h"
#include "probes/service/find.h"
#include "probes/service/process.h"
#include "probes/service/unit.h"
#include "sys/clock.h"

/* The pause between looks is a small part of the time waited so far, within these bounds. */
#define PAUSE_MS_MIN 10
#define PAUSE_MS_MAX 500
#define PAUSE_DIVISOR 50

/* How long a new process that has died may take to get a successor: the first may have been a
 * launcher, and a supervisor may try again. */
#define SUCCESSOR_MS (3 * SECOND_MS)

struct restart {
    const struct probe_context *context;
    json_t *input;
    struct service_state before;
    int64_t start_within_ms;  /* How long it may take for any new process to show. */
    bool has_started;         /* A new process has been seen, alive or not. */
    int64_t give_up_ms;       /* The deadline, or sooner while that process is dead. */
    struct error waiting_for; /* What is being waited for. */
};

/* A failure here costs at most a needless restart later, and the audit that follows reports it. */
static void note_files(const struct restart *restart, const struct service_state *state)
{
    struct error ignored;
    json_decref(service_review_files(restart->context, restart->input, state, &ignored));
}

static void note_stopped(struct restart *restart, const struct service_state *state)
{
    if (state->failed || (state->run.pid != 0 && state->run.pid != restart->before.run.pid))
        restart->has_started = true;
    if (!restart->has_started) {
        error_set(&restart->waiting_for, "the service did not start: %s", state->detail);
        return;
    }
    error_set(&restart->waiting_for, "the service started and then died: %s", state->detail);
    restart->give_up_ms = min_ms(restart->give_up_ms, clock_mono_ms() + SUCCESSOR_MS);
}

/* A `ready` command can take long, and may have been answered by a process that is gone. */
static bool still_runs(struct service_run run)
{
    struct service_state state = {0};
    struct error ignored;
    return run.pid == 0 || (service_find_process(run.pid, &state, &ignored) == 0 && state.running &&
                            service_run_equal(state.run, run));
}

/* Look at the service once. Returns 1 when the restart is done, 0 to wait, and -1 if it never can
 * be done. */
static int look_again(struct restart *restart, struct error *err)
{
    struct service_state state;
    struct error trouble;
    if (service_find(restart->context, restart->input, &state, &trouble) < 0) {
        /* The trouble may pass, as when a container is being made anew. */
        if (trouble.kind != ERROR_UNAVAILABLE)
            restart->waiting_for = trouble;
        return 0;
    }
    if (!state.running) {
        note_stopped(restart, &state);
        return 0;
    }
    if (restart->before.running && service_run_equal(state.run, restart->before.run)) {
        error_set(&restart->waiting_for, "the restart succeeded, but the old process still runs");
        return 0;
    }

    if (!restart->has_started)
        note_files(restart, &state);
    restart->has_started = true;
    restart->give_up_ms = restart->context->deadline_ms;
    int ready = service_ask_ready(restart->context, restart->input, &state, err);
    /* Our own deadline may have cut that command short, which says nothing of the service. */
    if (ready == 0 && clock_mono_ms() < restart->context->deadline_ms)
        error_set(&restart->waiting_for, "the new process did not become ready: %s", state.detail);
    return ready > 0 ? still_runs(state.run) : ready;
}

static int await_new_process(struct restart *restart, struct error *err)
{
    int64_t start_ms = clock_mono_ms();
    restart->give_up_ms =
        min_ms(restart->context->deadline_ms, start_ms + restart->start_within_ms);
    error_set(&restart->waiting_for, "the service did not become ready in time");

    for (int done; (done = look_again(restart, err)) <= 0;) {
        if (done < 0)
            return -1;
        int64_t now_ms = clock_mono_ms();
        int64_t pause_ms =
            min_ms(max_ms((now_ms - start_ms) / PAUSE_DIVISOR, PAUSE_MS_MIN), PAUSE_MS_MAX);
        /* ERROR_UNAVAILABLE here would have a service killed for being slow to catch up. */
        if (now_ms + pause_ms >= restart->give_up_ms)
            return error_set(err, "%s", restart->waiting_for.text);
        poll(NULL, 0, (int)pause_ms);
    }
    return 0;
}

/* systemd goes by mtime, and so misses a file that was put back from a copy. */
static bool needs_reload(const struct probe_context *context, json_t *input,
                         const struct service_state *state)
{
    struct error ignored;
    json_t *changed = service_review_files(context, input, state, &ignored);
    bool needed = state->unit.awaits_reload || json_list_has(changed, UNIT_FILES);
    for (size_t i = 0; state->unit.is_loaded && i < json_array_size(changed); i++)
        needed |= strstr(json_string_value(json_array_get(changed, i)), "/systemd/") != NULL;
    json_decref(changed);
    return needed;
}

bool service_is_well(const struct probe_context *context, json_t *input,
                     struct service_state *state)
{
    struct error ignored;
    json_t *changed = service_review_files(context, input, state, &ignored);
    bool unchanged = changed && json_array_size(changed) == 0;
    json_decref(changed);
    return unchanged && state->running && !state->unit.awaits_reload &&
           service_ask_ready(context, input, state, &ignored) > 0;
}

/* Whether the process is known to have its unit's present files too. The review also puts on record
 * that the reload came before any restart. */
static bool is_up_to_date(const struct probe_context *context, json_t *input,
                          struct service_state *state)
{
    struct error ignored;
    struct digest settings;
    return service_is_well(context, input, state) && state->unit.is_loaded &&
           service_digest_unit(context, json_get_text(input, "unit"), &settings, &ignored) == 0 &&
           settings.hex[0];
}

int service_reload_if_needed(struct fix_context *context, json_t *input,
                             struct service_state *state, struct error *err)
{
    if (!needs_reload(&context->host, input, state))
        return 0;
    if (service_reload_units(context, err) < 0 ||
        service_find(&context->host, input, state, err) < 0)
        return -1;
    return is_up_to_date(&context->host, input, state);
}

int service_restart(struct fix_context *context, json_t *input, const struct service_state *before,
                    int64_t ready_by_ms, struct error *err)
{
    const char *unit = json_get_text(input, "unit");
    int rc = unit ? service_tell_unit(context, "restart", unit, err)
                  : fix_execute_list(context, "the restart command",
                                     json_object_get(input, "restart"), err);
    struct probe_context waiting = context->host;
    waiting.deadline_ms = min_ms(waiting.deadline_ms, ready_by_ms);
    /* A step with a lease has said how long its host may stay broken. */
    int64_t lease_ms = min_ms(json_get_int(context->step, "lease_ms", DAY_MS), DAY_MS);
    struct restart restart = {
        .context = &waiting, .input = input, .before = *before, .start_within_ms = lease_ms};
    return rc < 0 ? -1 : await_new_process(&restart, err);
}
