#include "guard/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "guard/lease_file.h"
#include "guard/saved_worker.h"
#include "sys/clock.h"
#include "sys/process.h"

/* The first copies several megabytes, perhaps to a slow card. */
#define SAVE_TIMEOUT_MS (2 * MINUTE_MS)
#define START_TIMEOUT_MS (20 * SECOND_MS)

/* Read until the other end is closed, or `text` is full. False after `timeout_ms`. */
static bool read_complaint(int fd, int64_t timeout_ms, char *text, size_t size)
{
    int64_t until_ms = clock_mono_ms() + timeout_ms;
    for (size_t length = 0; clock_mono_ms() < until_ms;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)SECOND_MS) <= 0)
            continue;
        ssize_t got = read(fd, text + length, size - 1 - length);
        if (got <= 0)
            return true;
        length += (size_t)got;
    }
    return false;
}

/* The program says on its standard output why it fails. Its standard error is the agent's log,
 * which a guard goes on using. */
static int run(const char *const *argv, int64_t timeout_ms, struct error *err)
{
    int output[2];
    if (pipe2(output, O_CLOEXEC) < 0)
        return error_from_errno(err, errno, "cannot make a pipe");
    const struct process_spec spec = {
        .argv = argv, .whole_environment = true, .may_outlive_us = true};
    struct process process;
    char complaint[sizeof(err->text)] = "";
    int rc = process_start(&spec, (int[]){-1, output[1], STDERR_FILENO}, 3, &process, err);
    close(output[1]);
    bool late = rc == 0 && !read_complaint(output[0], timeout_ms, complaint, sizeof(complaint));
    close(output[0]);
    if (rc < 0)
        return error_prefix(err, "%s", argv[0]);

    if (late)
        process_kill(&process);
    process_reap(&process, true);
    if (!late && process.ending == PROCESS_EXITED && process.code == 0)
        return 0;
    if (complaint[0])
        return error_set(err, "%s", complaint);
    return error_set(
        err, "%s %s", argv[0],
        process_ending_text(late ? PROCESS_TIMED_OUT : process.ending, process.code).text);
}

static int run_installed(const char *program, const char *option, const char *state,
                         int64_t timeout_ms, struct error *err)
{
    return run((const char *const[]){program, option, state, NULL}, timeout_ms, err);
}

int guard_save(const char *state, const char *worker, struct error *err)
{
    int rc = saved_worker_is_current(state, worker)
                 ? 0
                 : run_installed(worker, GUARD_OPTION_SAVE, state, SAVE_TIMEOUT_MS, err);
    return rc < 0 ? error_prefix(err, "cannot save the guard's program") : 0;
}

int guard_start(const char *state, struct error *err)
{
    if (lease_file_is_guarded(state))
        return 0;
    struct saved_worker saved;
    saved_worker_init(&saved, state);
    int rc = run((const char *const[]){SAVED_WORKER_ARGV(&saved), GUARD_OPTION_DETACH, state, NULL},
                 START_TIMEOUT_MS, err);
    saved_worker_fini(&saved);
    return rc < 0 ? error_prefix(err, "cannot start the guard") : 0;
}

int guard_revive(const char *state, const char *worker, struct error *err)
{
    if (guard_start(state, err) == 0)
        return 0;
    struct error ignored;
    int rc = run_installed(worker, GUARD_OPTION_DETACH, state, START_TIMEOUT_MS, &ignored);
    if (rc == 0)
        saved_worker_discard(state);
    return rc;
}
