#include "worker/fix_lease.h"

#include <stdlib.h>

#include "base/log.h"
#include "guard/launch.h"
#include "guard/lease_file.h"
#include "guard/saved_worker.h"
#include "sys/clock.h"

/* Set in the request of the fix that has put its step on trial. */
#define OPENED_TRIAL "opened_trial"

static const char *state_of(const json_t *request)
{
    return json_get_text_or(request, "state", "");
}

static int64_t term_of(const json_t *request)
{
    return min_ms(json_get_int(json_object_get(request, "step"), "lease_ms", 0), DURATION_MAX_MS);
}

static bool is_undo(const json_t *request)
{
    return text_equal(json_get_text(request, "kind"), "undo");
}

static const char *step_of(const json_t *request)
{
    return is_undo(request) ? json_get_text(json_object_get(request, "input"), "step")
                            : json_get_text(json_object_get(request, "step"), "id");
}

static json_t *host_of(const json_t *request)
{
    static const char *const keys[] = {"root", "subcloud", "host", "files", "reboot_command"};
    json_t *host = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_put_text(host, keys[i], json_get_text(request, keys[i]));
    return host;
}

static int open_trial(struct lease_file *lease, json_t *request, struct error *err)
{
    char *boot_id = lease_file_read_boot_id(json_get_text_or(request, "root", ""));
    if (!boot_id)
        return error_set(err, "cannot read this host's boot id");
    free(lease->boot_id);
    lease->boot_id = boot_id;
    lease->state = TRIAL_RUNNING;
    xstrset(&lease->step, step_of(request));
    json_decref(lease->host);
    lease->host = host_of(request);
    json_set_ref(&lease->after, NULL);
    lease->undo_timeout_ms = lease->undo_tries = 0;
    lease->after_has_begun = false;
    xstrset(&lease->error, NULL);
    json_put_flag(request, OPENED_TRIAL, true);
    return 0;
}

/* A further fix of a step seldom changes anything that matters after a power cut. */
static int note_fix(struct lease_file *lease, json_t *request, struct error *err)
{
    json_t *after = json_object_get(json_object_get(request, "step"), "after");
    bool has_new_after = json_array_size(after) > 0 && !json_equal(after, lease->after);
    if (has_new_after)
        json_set_ref(&lease->after, after);
    if (term_of(request) > 0)
        lease->term_ms = term_of(request);
    if (is_undo(request))
        json_put_flag(request, "on_trial", true);

    /* Undoing the step may take as long as all its fixes were given. */
    int64_t timeout_ms = json_get_int(request, "deadline_ms", 0) - clock_mono_ms();
    lease->undo_timeout_ms = min_ms(lease->undo_timeout_ms + max_ms(timeout_ms, 0), DAY_MS);
    xstrset(&lease->fix, json_get_text(request, "id"));
    lease->fix_is_undo = is_undo(request);
    lease->boots = 0;
    lease_file_restart(lease);
    return lease_file_save(
        lease, json_get_flag(request, OPENED_TRIAL) || has_new_after || lease->fix_is_undo, err);
}

/* Returns 1 if the fix runs under the lease, and 0 if it needs none. The agent has made the same
 * tests, but the guard may have acted since. */
static int enter_lease(struct lease_file *lease, json_t *request, struct error *err)
{
    bool is_own = text_equal(lease->step, step_of(request));
    if (is_own && trial_was_lost(lease->state))
        return error_set(err, "the host has begun to undo this step by itself");
    if (!is_own && trial_is_unsettled(lease->state))
        return error_set(err, "another step is on trial on this host");
    if (lease->state != TRIAL_RUNNING && term_of(request) <= 0)
        return 0;
    if (lease->state != TRIAL_RUNNING && open_trial(lease, request, err) < 0)
        return -1;
    return note_fix(lease, request, err) < 0 ? -1 : 1;
}

static int enter(json_t *request, struct error *err)
{
    struct lease_file lease;
    if (lease_file_open(&lease, state_of(request), err) < 0)
        return err->kind == ERROR_NOT_FOUND && term_of(request) <= 0 ? 0 : -1;
    int rc = enter_lease(&lease, request, err);
    lease_file_close(&lease);
    return rc;
}

/* The program is saved only between trials, since what is installed during one is unproven. Only
 * the holder of the fix lock opens a trial, so the lease need not stay locked meanwhile. */
static int prepare(const json_t *request, struct error *err)
{
    const char *state = state_of(request);
    struct lease_file lease;
    if (lease_file_prepare(state, err) < 0 || lease_file_open(&lease, state, err) < 0)
        return -1;
    bool is_on_trial = trial_is_unsettled(lease.state);
    lease_file_close(&lease);
    return is_on_trial ? 0 : guard_save(state, json_get_text_or(request, "worker", ""), err);
}

static int secure(json_t *request, struct error *err)
{
    if (term_of(request) <= 0)
        return enter(request, err) < 0 ? -1 : 0;
    if (prepare(request, err) < 0 || enter(request, err) < 0)
        return -1;
    if (guard_start(state_of(request), err) == 0)
        return 0;
    fix_lease_end(request, FIX_TOUCHED_NOTHING);
    if (json_get_flag(request, OPENED_TRIAL))
        saved_worker_discard(state_of(request)); /* It may be damaged. */
    return -1;
}

int fix_lease_begin(json_t *request, struct error *err)
{
    if (!step_of(request) || json_get_flag(request, "for_guard") || secure(request, err) == 0)
        return 0;
    return error_prefix(err, "nothing was changed, as the lease cannot be secured");
}

void fix_lease_end(const json_t *request, enum fix_ending ending)
{
    struct error err;
    struct lease_file lease;
    if (lease_file_open(&lease, state_of(request), &err) < 0)
        return;
    if (lease.state == TRIAL_RUNNING &&
        text_equal(lease.fix, json_get_text_or(request, "id", ""))) {
        bool is_over = lease.fix_is_undo
                           ? ending != FIX_WAS_CUT_SHORT
                           : ending == FIX_TOUCHED_NOTHING && json_get_flag(request, OPENED_TRIAL);
        if (is_over)
            lease.state = TRIAL_NONE;
        xstrset(&lease.fix, NULL);
        lease_file_restart(&lease);
        if (lease_file_save(&lease, is_over, &err) < 0)
            log_warn("%s", err.text);
    }
    lease_file_close(&lease);
}
