#include "worker/supervise.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/duration.h"
#include "sys/clock.h"
#include "worker/kill.h"

static sigset_t block_signals(bool stoppable, sigset_t *before)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    if (stoppable)
        sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, before);
    return signals;
}

int await_child(pid_t child, int64_t until_ms, bool stoppable)
{
    sigset_t signals = block_signals(stoppable, NULL);
    for (;;) {
        int status;
        pid_t ended = waitpid(-1, &status, WNOHANG);
        int64_t left_ms = min_ms(until_ms - clock_mono_ms(), HOUR_MS);
        if (ended == child)
            return status;
        if (ended < 0 || left_ms <= 0)
            return -1;
        struct timespec left = {left_ms / SECOND_MS, left_ms % SECOND_MS * 1000000};
        if (ended == 0 && sigtimedwait(&signals, NULL, &left) == SIGTERM)
            return -1;
    }
}

int supervise_probe(int64_t deadline_ms, struct error *err)
{
    sigset_t before;
    block_signals(true, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t prober = fork();
    if (prober <= 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        return prober < 0 ? error_from_errno(err, errno, "cannot start the probe") : 0;
    }

    /* The agent enforces the deadline, with SIGTERM. */
    int status = await_child(prober, NEVER, true);
    if (status != 0 || clock_mono_ms() >= deadline_ms)
        kill_descendants();
    else
        await_killed_descendants();

    sigprocmask(SIG_SETMASK, &before, NULL);
    if (status < 0 || WIFSIGNALED(status))
        raise(status < 0 ? SIGTERM : WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}
