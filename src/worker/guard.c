#include "worker/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/rng.h"
#include "guard/launch.h"
#include "guard/lease_file.h"
#include "guard/saved_worker.h"
#include "probes/worker_protocol.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "worker/own_undo.h"

#define LOOK_MS 200

/* Each boot starts the term afresh, so a host that keeps rebooting would never reach its end. The
 * step's own reboot is one boot, and a power cut may be another. */
#define BOOTS_MAX 3

/* An undo has few tries, so a moment without memory or free process ids must not use them up. */
#define RETRY_FIRST_MS SECOND_MS
#define RETRY_CAP_MS MINUTE_MS

struct guard {
    const char *state;
    int mark;         /* Shows that the lease is guarded. -1 once this guard is done. */
    char *settled;    /* The latest fix that this guard has settled. */
    int64_t retry_ms; /* It makes no further try at the undo before this. */
    struct log_limit warnings;
};

static void warn(struct guard *guard, const struct error *err)
{
    log_limited(&guard->warnings, clock_mono_ms(), "guard: %s", err->text);
}

static void note_boot(struct guard *guard, struct lease_file *lease)
{
    struct error err;
    char *boot_id = lease_file_read_boot_id(json_get_text_or(lease->host, "root", ""));
    if (boot_id && !text_equal(boot_id, lease->boot_id)) {
        xstrset(&lease->boot_id, boot_id);
        lease->boots++;
        lease_file_restart(lease);
        if (lease_file_save(lease, true, &err) < 0)
            warn(guard, &err);
    }
    free(boot_id);
}

/* Returns -1 while a fix is running. The lease stays locked meanwhile, so that the fix lock is
 * never taken in vain, which would turn away a fix. */
static int take_fix_lock(struct guard *guard)
{
    struct error err;
    char *path = xasprintf("%s/" FIX_LOCK_NAME, guard->state);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0)
        lock = fd_close_after(lock, -1);
    if (lock < 0 && errno != EWOULDBLOCK) {
        error_from_errno(&err, errno, "cannot lock %s", path);
        warn(guard, &err);
    }
    free(path);
    return lock;
}

/* The undo runs in a child, which finishes and records it even if the guard is killed. */
static void undo(struct guard *guard, int fix_lock, int64_t tries)
{
    pid_t undoer = fork();
    if (undoer == 0) {
        own_undo_run(guard->state, fix_lock);
        _exit(EXIT_SUCCESS);
    }
    if (undoer > 0)
        TEMP_FAILURE_RETRY(waitpid(undoer, NULL, 0));
    guard->retry_ms = clock_mono_ms() + backoff_ms(RETRY_FIRST_MS, RETRY_CAP_MS, (uint64_t)tries);
}

static int begin_undo(struct guard *guard, struct lease_file *lease)
{
    struct error err;
    bool is_first = lease->state == TRIAL_RUNNING;
    lease->state = TRIAL_UNDOING;
    lease->undo_tries++;
    if (lease_file_save(lease, true, &err) < 0) {
        warn(guard, &err);
        return -1;
    }
    if (is_first)
        log_warn("guard: undoing step %s, as %s", lease->step,
                 lease->boots >= BOOTS_MAX ? "the host keeps rebooting"
                                           : "the controller has not confirmed it in time");
    return 0;
}

/* Takes over the open lease, which is unsettled. */
static void watch(struct guard *guard, struct lease_file *lease)
{
    note_boot(guard, lease);
    bool is_due = lease->state == TRIAL_UNDOING
                      ? clock_mono_ms() >= guard->retry_ms
                      : clock_mono_ms() >= lease->deadline_ms || lease->boots >= BOOTS_MAX;
    bool has_fix =
        lease->state == TRIAL_RUNNING && lease->fix && !text_equal(lease->fix, guard->settled);
    int fix_lock = is_due || has_fix ? take_fix_lock(guard) : -1;
    if (fix_lock < 0) {
        lease_file_close(lease);
        return;
    }

    /* A fix that does not hold the lock has been killed. It may have left things half done, and
     * the term runs only from when those are put right. */
    json_t *host = json_incref(lease->host);
    if (has_fix)
        xstrset(&guard->settled, lease->fix);
    bool undoes = !has_fix && begin_undo(guard, lease) == 0;
    int64_t tries = lease->undo_tries;
    lease_file_close(lease);
    if (has_fix)
        own_undo_settle(guard->state, host, guard->settled, fix_lock);
    if (undoes)
        undo(guard, fix_lock, tries);
    json_decref(host);
    close(fix_lock);
}

/* The mark goes while the lease is still locked, or the next lease could count on this guard. */
static void retire(struct guard *guard)
{
    fcntl(guard->mark, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    guard->mark = fd_close_after(guard->mark, -1);
}

static void look(struct guard *guard)
{
    struct error err;
    struct lease_file lease;
    if (lease_file_open(&lease, guard->state, &err) < 0) {
        if (err.kind == ERROR_NOT_FOUND)
            retire(guard);
        else
            warn(guard, &err);
    } else if (trial_is_unsettled(lease.state)) {
        watch(guard, &lease);
    } else {
        retire(guard);
        lease_file_close(&lease);
    }
}

/* Whoever starts the guard waits for its parent to end, and for its standard output to close. */
static int detach(struct error *err)
{
    pid_t child = fork();
    if (child < 0)
        return error_from_errno(err, errno, "cannot fork");
    if (child > 0)
        _exit(EXIT_SUCCESS);
    setsid();
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return 0;
}

static int run(const char *state, bool detaches, struct error *err)
{
    struct guard guard = {.state = state, .mark = lease_file_mark_guarded(state, err)};
    if (guard.mark < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    prctl(PR_SET_NAME, "muster-guard"); /* In place of the loader's name. */
    signal(SIGPIPE, SIG_IGN);           /* Its log may go away with the agent. */
    if (detaches && detach(err) < 0)
        return -1;
    for (look(&guard); guard.mark >= 0; look(&guard))
        poll(NULL, 0, LOOK_MS);
    free(guard.settled);
    return 0;
}

int guard_serve(const char *program, const char *option, const char *state)
{
    struct error err;
    int rc;
    if (text_equal(option, GUARD_OPTION_SAVE))
        rc = saved_worker_make(state, program, &err);
    else if (text_equal(option, GUARD_OPTION_RUN) || text_equal(option, GUARD_OPTION_DETACH))
        rc = run(state, text_equal(option, GUARD_OPTION_DETACH), &err);
    else
        return -1;
    if (rc < 0)
        fputs(err.text, stdout);
    return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
