#include "sys/process_run.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sys/clock.h"

/* Processes that a command leaves running may keep its pipes open for ever. After the command ends,
 * their output is awaited only this long. */
#define LINGER_MS 250
/* Kernels before 5.3 have no descriptor that tells of a child's end; there we look this often. */
#define LOOK_EVERY_MS 20
/* poll() takes an int, so a longer wait is made in steps. */
#define POLL_MS_MAX MINUTE_MS

enum { OUTPUT, ERRORS, STREAMS };

struct run {
    const struct process_limits *limits;
    struct process_result *result;
    struct process process;
    int streams[STREAMS]; /* -1 once at its end. */
    int pidfd;
};

static void keep_tail(struct buf *buf, size_t bytes_max)
{
    if (buf->length > bytes_max)
        buf_consume(buf, buf->length - bytes_max);
}

static void read_stream(struct run *run, size_t stream)
{
    char chunk[65536];
    ssize_t got = TEMP_FAILURE_RETRY(read(run->streams[stream], chunk, sizeof(chunk)));
    if (got <= 0) {
        close(run->streams[stream]);
        run->streams[stream] = -1;
    } else if (stream == ERRORS) {
        buf_add(&run->result->errors, chunk, (size_t)got);
        keep_tail(&run->result->errors, PROCESS_ERRORS_BYTES_MAX);
    } else {
        buf_add(&run->result->output, chunk, (size_t)got);
        if (run->limits->as_log)
            keep_tail(&run->result->output, run->limits->output_bytes_max);
    }
}

/* Wait for output, or for `pidfd` unless that is -1, and read what came. */
static void read_streams(struct run *run, int pidfd, int64_t wait_ms)
{
    struct pollfd polled[] = {
        [OUTPUT] = {.fd = run->streams[OUTPUT], .events = POLLIN},
        [ERRORS] = {.fd = run->streams[ERRORS], .events = POLLIN},
        [STREAMS] = {.fd = pidfd, .events = POLLIN},
    };
    poll(polled, ARRAY_LEN(polled), (int)max_ms(wait_ms, 0));
    for (size_t stream = 0; stream < STREAMS; stream++) {
        if (polled[stream].revents)
            read_stream(run, stream);
    }
}

static bool has_overflowed(const struct run *run)
{
    return run->result->output.length > run->limits->output_bytes_max;
}

/* The process is left unreaped, so that its number cannot pass to a group that is not ours to
 * kill. */
static bool has_ended(const struct process *process)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 ||
           info.si_pid != 0;
}

/* Returns whether the leader ended by itself. */
static bool follow_leader(struct run *run)
{
    while (!has_ended(&run->process)) {
        int64_t left_ms = run->limits->deadline_ms - clock_mono_ms();
        if (left_ms <= 0 || has_overflowed(run))
            return false;
        read_streams(run, run->pidfd,
                     min_ms(left_ms, run->pidfd < 0 ? LOOK_EVERY_MS : POLL_MS_MAX));
    }
    return true;
}

/* What the leader wrote is in the pipes by now. Other processes may keep those open for ever. */
static void drain(struct run *run)
{
    read_streams(run, -1, 0);
    read_streams(run, -1, 0); /* This notices pipes that have closed. */
}

static void linger(struct run *run)
{
    int64_t until_ms = clock_mono_ms() + LINGER_MS;
    while ((run->streams[OUTPUT] >= 0 || run->streams[ERRORS] >= 0) && !has_overflowed(run)) {
        int64_t left_ms = until_ms - clock_mono_ms();
        read_streams(run, -1, left_ms);
        if (left_ms <= 0)
            return;
    }
}

/* A daemon that kept the pipe would die of SIGPIPE at its next word. Leave it a reader, which ends
 * when it does; the shell is there to make that reader nobody's child. */
static void leave_a_reader(int stream)
{
    const struct process_spec spec = {
        .argv = (const char *const[]){"/bin/sh", "-c", "cat <&3 &", NULL},
        .folder = "/",
        .may_outlive_us = true,
    };
    const int descriptors[] = {-1, -1, -1, stream};
    struct process shell;
    struct error ignored;
    if (process_start(&spec, descriptors, ARRAY_LEN(descriptors), &shell, &ignored) == 0)
        process_reap(&shell, true);
}

static void follow(struct run *run, bool may_outlive_us)
{
    run->pidfd = (int)syscall(SYS_pidfd_open, run->process.pid, 0);
    bool ended = follow_leader(run);
    if (ended && may_outlive_us)
        drain(run);
    else if (ended)
        linger(run);
    if (!ended || !may_outlive_us)
        process_kill(&run->process);
    process_reap(&run->process, true);
    if (run->pidfd >= 0)
        close(run->pidfd);

    run->result->code = run->process.code;
    run->result->ending = has_overflowed(run) ? PROCESS_OVERFLOWED
                          : ended             ? run->process.ending
                                              : PROCESS_TIMED_OUT;
    for (size_t stream = 0; ended && may_outlive_us && stream < STREAMS; stream++) {
        if (run->streams[stream] >= 0)
            leave_a_reader(run->streams[stream]);
    }
}

static void close_pair(int first, int second)
{
    if (first >= 0)
        close(first);
    if (second >= 0)
        close(second);
}

int process_run(const struct process_spec *spec, const struct process_limits *limits,
                struct process_result *result, struct error *err)
{
    int output[2] = {-1, -1}, errors[2] = {-1, -1}, rc;
    struct run run = {.limits = limits, .result = result};
    *result = (struct process_result){0};

    if (pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0) {
        rc = error_from_errno(err, errno, "cannot make a pipe");
    } else {
        int descriptors[PROCESS_DESCRIPTORS_MAX] = {-1, output[1],
                                                    limits->as_log ? output[1] : errors[1]};
        size_t count = STDERR_FILENO + 1;
        assert(count + limits->input_count <= ARRAY_LEN(descriptors));
        for (size_t i = 0; i < limits->input_count; i++)
            descriptors[count++] = limits->inputs[i];
        rc = process_start(spec, descriptors, count, &run.process, err);
    }
    close_pair(output[1], errors[1]);
    run.streams[OUTPUT] = output[0];
    run.streams[ERRORS] = errors[0];
    if (rc == 0)
        follow(&run, spec->may_outlive_us);
    close_pair(run.streams[OUTPUT], run.streams[ERRORS]);
    return rc;
}

void process_result_fini(struct process_result *result)
{
    buf_fini(&result->output);
    buf_fini(&result->errors);
}
