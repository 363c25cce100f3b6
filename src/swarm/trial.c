#include "swarm/trial.h"

#include <stdlib.h>

#include "link/wire/message.h"
#include "sys/clock.h"

/* The steps that a host can undo, which is few as a swarm has many hosts. The oldest goes. */
#define SAVED_MAX 4

static bool is_on_trial(const struct host_trial *trial)
{
    return trial->step && !trial->outcome;
}

static void answer(const struct host_trial *trial, const char *step, const char *word)
{
    session_answer_lease(trial->session, &(struct lease_answer){.step = step, .state = word});
}

void trial_report(const struct host_trial *trial)
{
    if (trial->step && trial->outcome)
        answer(trial, trial->step, trial->outcome);
}

static void save(struct host_trial *trial, const char *step)
{
    if (!trial->saved)
        trial->saved = json_object();
    if (json_object_get(trial->saved, step))
        return;
    json_put(
        trial->saved, step,
        json_pack("{sO* sO*}", "files", trial->changes->files, "patches", trial->changes->patches));
    if (json_object_size(trial->saved) > SAVED_MAX)
        json_object_del(trial->saved, json_object_iter_key(json_object_iter(trial->saved)));
}

/* Later steps go back with it, where a real host would keep those that touched other things. */
static void restore(struct host_trial *trial, json_t *saved)
{
    if (json_get_flag(saved, "undone"))
        return;
    json_set_ref(&trial->changes->files, json_object_get(saved, "files"));
    json_set_ref(&trial->changes->patches, json_object_get(saved, "patches"));
    json_put_flag(saved, "undone", true);
}

int trial_undo(struct host_trial *trial, const char *step, struct error *err)
{
    json_t *saved = json_object_get(trial->saved, step);
    if (is_on_trial(trial))
        xstrset(&trial->step, NULL);
    if (!saved)
        return error_set(err, "nothing was undone: this host has no copies of that step");
    restore(trial, saved);
    return 0;
}

static void on_expiry(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct host_trial *trial = context;
    if (!is_on_trial(trial) || trial->fix_is_running)
        return;
    restore(trial, json_object_get(trial->saved, trial->step));
    trial->outcome = LEASE_WORD_UNDONE;
    trial_report(trial);
}

static void restart(struct host_trial *trial)
{
    if (!trial->expiry)
        trial->expiry = evtimer_new(trial->loop, on_expiry, trial);
    struct timeval term = clock_timeval(trial->term_ms);
    evtimer_add(trial->expiry, &term);
}

bool trial_begin_fix(struct host_trial *trial, const struct fix_request *request)
{
    const char *step = fix_request_step_id(request);
    bool is_own = step && text_equal(step, trial->step);
    if (is_own && text_equal(trial->outcome, LEASE_WORD_UNDONE)) {
        trial_report(trial);
        return false;
    }
    if (!is_own && is_on_trial(trial))
        return false;

    if (request->step && step)
        save(trial, step);
    int64_t term_ms = message_duration_or(request->step, "lease_ms", 0);
    if (term_ms > 0) {
        xstrset(&trial->step, step);
        trial->outcome = NULL;
        trial->term_ms = term_ms;
    }
    trial->fix_is_running = true;
    trial->has_reached = false;
    session_hang_up_aside(trial->session);
    return true;
}

void trial_end_fix(struct host_trial *trial)
{
    trial->fix_is_running = false;
    if (is_on_trial(trial))
        restart(trial);
}

void trial_reached(struct host_trial *trial)
{
    trial->has_reached = true;
    if (is_on_trial(trial) && trial->wants_keep) {
        trial->outcome = LEASE_WORD_KEPT;
    } else if (is_on_trial(trial)) {
        restart(trial);
        answer(trial, trial->step, LEASE_WORD_RENEWED);
    }
    trial_report(trial);
}

void trial_take(struct host_trial *trial, const struct lease_request *request)
{
    if (!text_equal(request->step, trial->step)) {
        answer(trial, request->step, LEASE_WORD_UNKNOWN);
    } else if (trial->outcome) {
        trial_report(trial);
    } else if (!trial->fix_is_running) {
        trial->wants_keep = request->keep;
        if (trial->has_reached && !request->keep)
            trial_reached(trial);
        else
            session_dial_aside(trial->session);
    }
}

void trial_fini(struct host_trial *trial)
{
    if (trial->expiry)
        event_free(trial->expiry);
    json_decref(trial->saved);
    free(trial->step);
}
