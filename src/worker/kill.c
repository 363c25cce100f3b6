#include "worker/kill.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/rng.h"
#include "base/text.h"
#include "sys/file.h"

/* Twice what the kernel usually allows for an environment. A process with more is passed over. */
#define PROC_FILE_BYTES_MAX (4 << 20)

/* A killed process usually goes at once, but one that is stuck may take hours. */
#define PAUSE_FIRST_MS 1
#define PAUSE_CAP_MS 1000

typedef bool process_test(const struct buf *content, const char *wanted);

/* Kill each process whose /proc/PID/`file` passes the test. Returns whether there was any. */
static bool kill_matching(const char *file, process_test *test, const char *wanted)
{
    bool found = false;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        struct error ignored;
        int64_t pid;
        if (text_to_count(entry->d_name, 2, INT32_MAX, &pid, &ignored) < 0)
            continue;
        struct buf content = {0};
        char *path = xasprintf("/proc/%s/%s", entry->d_name, file);
        if (file_read(path, PROC_FILE_BYTES_MAX, &content, &ignored) == 0 && test(&content, wanted))
            found |= kill((pid_t)pid, SIGKILL) == 0;
        free(path);
        buf_fini(&content);
    }
    if (processes)
        closedir(processes);
    return found;
}

static bool has_line(const struct buf *status, const char *line)
{
    return strstr(buf_text(status), line) != NULL;
}

static bool has_pending_kill(const struct buf *status, const char *label)
{
    const char *mask = strstr(buf_text(status), label);
    return mask && strtoull(mask + strlen(label), NULL, 16) & 1ULL << (SIGKILL - 1);
}

/* The kernel turns any fatal signal into a SIGKILL, which is pending for as long as it is stuck. */
static bool has_line_and_is_dying(const struct buf *status, const char *line)
{
    return has_line(status, line) &&
           (has_pending_kill(status, "\nSigPnd:") || has_pending_kill(status, "\nShdPnd:"));
}

static bool has_variable(const struct buf *environment, const char *variable)
{
    for (size_t at = 0; at < environment->length; at += strlen(environment->data + at) + 1) {
        if (text_equal(environment->data + at, variable))
            return true;
    }
    return false;
}

static void pause_after(uint64_t rounds)
{
    poll(NULL, 0, (int)backoff_ms(PAUSE_FIRST_MS, PAUSE_CAP_MS, rounds));
}

/* Each child that dies hands us its own. Only children are signalled, since their numbers cannot
 * pass to anyone else before we reap them. */
static void kill_children(bool only_dying)
{
    char *line = xasprintf("\nPPid:\t%d\n", getpid());
    uint64_t idle_rounds = 0;
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (ended > 0) {
            idle_rounds = 0;
            continue;
        }
        bool found = kill_matching("status", only_dying ? has_line_and_is_dying : has_line, line);
        if (only_dying && !found)
            break;
        pause_after(++idle_rounds);
    }
    free(line);
}

void kill_descendants(void)
{
    kill_children(false);
}

void await_killed_descendants(void)
{
    kill_children(true);
}

void kill_by_variable(const char *variable)
{
    for (uint64_t rounds = 1; kill_matching("environ", has_variable, variable); rounds++)
        pause_after(rounds);
}
