/* Child processes. Each starts from an argv, with no shell, in a session and process group of its
 * own, with default signals and only the descriptors meant for it. Errors never quote the argv.
 * Safe from any thread, provided that SIGCHLD is not ignored and nobody waits for "any child". */
#ifndef SYS_PROCESS_H
#define SYS_PROCESS_H
#include <sys/types.h>

#include "base/buf.h"
#include "base/text.h"

/* The most that a child can be given. Callers pass a fixed few, so more is a bug. */
#define PROCESS_DESCRIPTORS_MAX 8

struct process_spec {
    const char *const *argv;
    const char *folder; /* Or NULL for ours. */

    /* The child gets a UTF-8 C locale, our PATH, HOME, TZ, TMPDIR and proxy settings, and these
     * "NAME=value" texts (then NULL), if any. A part of Muster itself may be given all of ours. */
    const char *const *variables;
    bool whole_environment;

    /* Normally the whole group is killed when its leader ends, and when we do, even by SIGKILL.
     * For work that must not be cut short or that starts daemons, only a limit kills it. */
    bool may_outlive_us;
};

enum process_ending { PROCESS_EXITED, PROCESS_SIGNALLED, PROCESS_TIMED_OUT, PROCESS_OVERFLOWED };

/* An ending in words, such as "exited with 3" or "was killed by signal 9 (Killed)". */
struct phrase process_ending_text(enum process_ending ending, int code);

struct process {
    pid_t pid;
    int tether[2]; /* When this pipe closes, the kernel kills the group. */
    enum process_ending ending;
    int code; /* These two are set by process_reap(). */
};

/* Start a child without waiting for it. descriptors[i] becomes its descriptor i, and -1 stands for
 * /dev/null. Give at least three. */
int process_start(const struct process_spec *spec, const int *descriptors, size_t count,
                  struct process *process, struct error *err);

/* Kill or signal the whole group. Do not call these once the process is reaped. */
void process_kill(const struct process *process);
void process_signal(const struct process *process, int number);

/* Whether the process has ended. Once it has, nothing of it is left to release. */
bool process_reap(struct process *process, bool wait);
#endif
