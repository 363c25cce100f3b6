#include "worker/own_undo.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "guard/lease_file.h"
#include "probes/service/unit.h"
#include "probes/worker_protocol.h"
#include "sys/clock.h"
#include "worker/fix.h"

/* An undo that reboots takes two tries, and a host on its way down may kill some more. */
#define TRIES_MAX 10

/* There is nobody to try again, so even the undo of a quick fix gets this long. */
#define TIMEOUT_MIN_MS (5 * MINUTE_MS)

/* A boot that has not ended by then is waiting for something that will not come. */
#define BOOT_WAIT_MS_MAX (5 * MINUTE_MS)

#define RECORD_AGAIN_MS 1000

struct own_undo {
    const char *state;
    int fix_lock;
    char *step, *undo_id, *after_id;
    json_t *host, *after;
    int64_t timeout_ms, tries;
    bool after_has_begun;
};

enum try_result {
    TRY_SUCCEEDED,
    TRY_FAILED,
    TRY_CUT_SHORT,
    TRY_HINDERED, /* It touched nothing, for a reason that may pass, such as a lock that is held. */
};

static json_t *request_new(const char *state, json_t *host, const char *id)
{
    json_t *request = host ? json_copy(host) : json_object();
    json_put_text(request, "id", id);
    json_put_text(request, "state", state);
    json_put_flag(request, "for_guard", true);
    return request;
}

static bool take_descriptors(int channel, int fix_lock)
{
    channel = fcntl(channel, F_DUPFD_CLOEXEC, WORKER_FD_COUNT);
    fix_lock = fcntl(fix_lock, F_DUPFD_CLOEXEC, WORKER_FD_COUNT);
    return dup2(channel, WORKER_CHANNEL_FD) >= 0 && dup2(fix_lock, WORKER_LOCK_FD) >= 0;
}

/* Play the agent to one task of the worker, and take over `request`. Returns its answer or NULL. */
static json_t *perform(int (*task)(json_t *request), json_t *request, int fix_lock)
{
    int channel = memfd_create("answer", MFD_CLOEXEC);
    pid_t worker = channel < 0 ? -1 : fork();
    if (worker == 0)
        _exit(take_descriptors(channel, fix_lock) ? task(request) : EXIT_FAILURE);
    json_decref(request);

    json_t *answer = NULL;
    if (worker > 0 && TEMP_FAILURE_RETRY(waitpid(worker, NULL, 0)) == worker &&
        lseek(channel, 0, SEEK_SET) == 0)
        answer = json_loadfd(channel, 0, NULL);
    if (channel >= 0)
        close(channel);
    return answer;
}

void own_undo_settle(const char *state, json_t *host, const char *fix_id, int fix_lock)
{
    json_decref(perform(fix_settle, request_new(state, host, fix_id), fix_lock));
}

/* Takes over `input`. */
static enum try_result run_fix(const struct own_undo *undo, const char *id, const char *kind,
                               json_t *input, struct error *err)
{
    int64_t deadline_ms = clock_mono_ms() + undo->timeout_ms;
    json_t *request = request_new(undo->state, undo->host, id);
    json_put_text(request, "kind", kind);
    json_put(request, "input", input);
    json_put_int(request, "deadline_ms", deadline_ms);
    json_put_flag(request, "on_trial", true);

    json_t *answer = perform(fix_serve, request, undo->fix_lock);
    if (!answer && clock_mono_ms() < deadline_ms)
        return TRY_CUT_SHORT;
    const char *error = answer ? json_get_text(answer, "error") : "it did not end in time";
    bool may_pass = json_get_flag(answer, "may_pass");
    enum try_result result = !error ? TRY_SUCCEEDED : may_pass ? TRY_HINDERED : TRY_FAILED;
    if (error)
        error_set(err, "%s", error);
    json_decref(answer);
    return result;
}

/* The guard starts early in a boot, before the services that `after` is to put back to work. */
static void await_boot(const struct own_undo *undo)
{
    struct error ignored;
    struct probe_context context = {.subcloud = json_get_text_or(undo->host, "subcloud", ""),
                                    .host = json_get_text_or(undo->host, "host", ""),
                                    .deadline_ms = clock_mono_ms() + BOOT_WAIT_MS_MAX};
    if (root_init(&context.root, json_get_text_or(undo->host, "root", ""), &ignored) < 0)
        return;
    service_await_boot(&context);
    root_fini(&context.root);
}

static int note_after(const char *state, struct error *err)
{
    struct lease_file lease;
    if (lease_file_open(&lease, state, err) < 0)
        return -1;
    lease.after_has_begun = true;
    int rc = lease_file_save(&lease, true, err);
    lease_file_close(&lease);
    return rc;
}

/* The hook runs at most once, so a try that is cut short in it is the last. */
static enum try_result run_after(const struct own_undo *undo, struct error *err)
{
    enum try_result result = TRY_CUT_SHORT;
    if (undo->after_has_begun)
        own_undo_settle(undo->state, undo->host, undo->after_id, undo->fix_lock);
    else if (note_after(undo->state, err) < 0)
        result = TRY_FAILED;
    else
        result =
            run_fix(undo, undo->after_id, "command", json_pack("{sO}", "run", undo->after), err);

    if (result == TRY_SUCCEEDED)
        return result;
    if (result == TRY_CUT_SHORT)
        error_set(err, "it was cut short, and is not run twice");
    error_prefix(err, "the step was undone, but the hook `after` failed");
    return TRY_FAILED;
}

static enum try_result try_undo(const struct own_undo *undo, struct error *err)
{
    if (undo->after_has_begun)
        return run_after(undo, err);
    if (undo->tries > 1)
        own_undo_settle(undo->state, undo->host, undo->undo_id, undo->fix_lock);
    if (undo->tries > TRIES_MAX) {
        error_set(err, "the undo was cut short %d times", TRIES_MAX);
        return TRY_FAILED;
    }
    enum try_result result =
        run_fix(undo, undo->undo_id, "undo", json_pack("{ss}", "step", undo->step), err);
    if (result != TRY_SUCCEEDED || !undo->after)
        return result == TRY_HINDERED && undo->tries == TRIES_MAX ? TRY_FAILED : result;
    await_boot(undo);
    return run_after(undo, err);
}

/* The fix lock goes while the lease is locked, so whoever learns of the end finds it free. */
static int record_end(const struct own_undo *undo, const char *error, struct error *err)
{
    struct lease_file lease;
    if (lease_file_open(&lease, undo->state, err) < 0)
        return -1;
    lease.state = error ? TRIAL_UNDO_FAILED : TRIAL_UNDONE;
    xstrset(&lease.error, error);
    int rc = lease_file_save(&lease, true, err);
    if (rc == 0)
        flock(undo->fix_lock, LOCK_UN);
    lease_file_close(&lease);
    return rc;
}

static void finish(const struct own_undo *undo, const char *error)
{
    if (error)
        log_warn("guard: the undo of step %s failed: %s", undo->step, error);
    else
        log_info("guard: step %s is undone", undo->step);

    struct error err;
    for (int tries = 0; tries < TRIES_MAX; tries++) {
        if (record_end(undo, error, &err) == 0 || err.kind == ERROR_NOT_FOUND)
            return;
        poll(NULL, 0, RECORD_AGAIN_MS);
    }
    log_warn("guard: %s", err.text);
}

void own_undo_run(const char *state, int fix_lock)
{
    struct error err;
    struct lease_file lease;
    if (lease_file_open(&lease, state, &err) < 0)
        return;
    struct own_undo undo = {
        .state = state,
        .fix_lock = fix_lock,
        .step = xstrdup(lease.step),
        .undo_id = xasprintf("undo-%s", lease.step),
        .after_id = xasprintf("after-%s", lease.step),
        .host = json_incref(lease.host),
        .after = json_incref(lease.after),
        .timeout_ms = max_ms(lease.undo_timeout_ms, TIMEOUT_MIN_MS),
        .tries = lease.undo_tries,
        .after_has_begun = lease.after_has_begun,
    };
    lease_file_close(&lease);

    enum try_result result = try_undo(&undo, &err);
    if (result == TRY_HINDERED)
        log_warn("guard: the undo of step %s will be tried again: %s", undo.step, err.text);
    else if (result != TRY_CUT_SHORT)
        finish(&undo, result == TRY_FAILED ? err.text : NULL);
    free(undo.step);
    free(undo.undo_id);
    free(undo.after_id);
    json_decref(undo.host);
    json_decref(undo.after);
}
