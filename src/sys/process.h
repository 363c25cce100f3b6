/* Child processes. Each starts from an argv, with no shell, in a session and process group of its
 * own, with default signals and only the descriptors meant for it. Errors never quote the argv.
 * Safe from any thread, provided that SIGCHLD is not ignored and nobody waits for "any child". */
#ifndef SYS_PROCESS_H
#define SYS_PROCESS_H
#include <sys/types.h>

#include "base/buf.h"
#include "base/text.h"

#define PROCESS_DESCRIPTORS_MAX 8
#define PROCESS_ERRORS_BYTES_MAX 4096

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

/* Running a command to its end. */

struct process_limits {
    int64_t deadline_ms;
    size_t output_bytes_max;

    /* Keep a log and not an answer: standard error joins the output, and when that is full its
     * start is dropped and the command goes on. */
    bool as_log;
};

enum process_ending { PROCESS_EXITED, PROCESS_SIGNALLED, PROCESS_TIMED_OUT, PROCESS_OVERFLOWED };

struct process_result {
    enum process_ending ending;
    int code; /* The exit status or the signal. */
    struct buf output;
    struct buf errors; /* The end of standard error. */
};

/* Blocks. Fails only if the command cannot be started; otherwise the caller must
 * process_result_fini(). Standard input is empty. */
int process_run(const struct process_spec *spec, const struct process_limits *limits,
                struct process_result *result, struct error *err);
void process_result_fini(struct process_result *result);

/* "exited with 3", "was killed by signal 9 (Killed)"... */
struct phrase process_ending_text(enum process_ending ending, int code);

/* For an event loop: none of these waits for the child. */

struct process {
    pid_t pid;
    int tether[2]; /* When this pipe closes, the kernel kills the group. */
    enum process_ending ending;
    int code; /* These two are set by process_reap(). */
};

/* descriptors[i] becomes the child's descriptor i; -1 stands for /dev/null. Give at least three. */
int process_start(const struct process_spec *spec, const int *descriptors, size_t count,
                  struct process *process, struct error *err);

/* Kill or signal the whole group. Only until the process is reaped. */
void process_kill(const struct process *process);
void process_signal(const struct process *process, int number);

/* Whether it has ended. Once it has, nothing of it is left to release. */
bool process_reap(struct process *process, bool wait);
#endif
