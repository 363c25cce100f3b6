#include "agent/worker.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/rng.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/process.h"

/* A worker that has hung up usually ends at once, but one that is stuck may take hours. */
#define REAP_FIRST_MS 1
#define REAP_CAP_MS 1000

/* At shutdown a worker is waited for this long, and then left to init. */
#define LAST_REAP_MS 100

/* To wake for each line of a batch would cost more than its probe. */
#define READ_PAUSE_MS 1
#define READ_BYTES 16384

struct worker {
    struct worker_config config;
    struct process process;
    int channel; /* -1 once it has no more to say. */
    struct event *readable, *pause;
    struct buf unread;
    int pidfd; /* From the hang-up on, if the kernel has them; else -1. */
    struct event *reaper;
    uint64_t reap_tries;
};

char *worker_locate(void)
{
    char self[PATH_MAX] = {0};
    const char *folder =
        readlink("/proc/self/exe", self, sizeof(self) - 1) < 0 ? "" : dirname(self);
    char *path = xasprintf("%s/../libexec/muster/" WORKER_PROGRAM, folder);
    char *beside = xasprintf("%s/" WORKER_PROGRAM, folder);
    if (access(beside, X_OK) == 0 || access(path, X_OK) < 0)
        xstrset(&path, beside);
    free(beside);
    return path;
}

static void reap_soon(struct worker *worker)
{
    struct timeval delay =
        clock_timeval(backoff_ms(REAP_FIRST_MS, REAP_CAP_MS, ++worker->reap_tries));
    event_add(worker->reaper, &delay);
}

static void on_reap(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct worker *worker = context;
    if (process_reap(&worker->process, false))
        worker->config.ended(
            worker->config.context,
            process_ending_text(worker->process.ending, worker->process.code).text);
    else
        reap_soon(worker);
}

static void hang_up(struct worker *worker)
{
    if (worker->channel < 0)
        return;
    event_free(worker->readable);
    event_free(worker->pause);
    close(worker->channel);
    worker->channel = -1;

    /* A rollout waits for this end, so learn of it at once and not at the next look. */
    worker->pidfd = (int)syscall(SYS_pidfd_open, worker->process.pid, 0);
    if (worker->pidfd >= 0)
        event_assign(worker->reaper, worker->config.loop, worker->pidfd, EV_READ, on_reap, worker);
    reap_soon(worker);
}

void worker_stop(struct worker *worker)
{
    if (worker->process.pid)
        process_signal(&worker->process, worker->config.task == WORKER_PROBE ? SIGTERM : SIGKILL);
    hang_up(worker);
}

static void deliver_line(struct worker *worker, const char *line, size_t length)
{
    struct error ignored;
    json_t *message = json_parse(line, length, &ignored);
    if (json_is_object(message))
        worker->config.said(worker->config.context, message);
    else
        worker_stop(worker);
    json_decref(message);
}

/* No line ends within the first `old_length` bytes. */
static void deliver_lines(struct worker *worker, size_t old_length)
{
    struct buf *unread = &worker->unread;
    size_t start = 0, from = old_length;
    for (const char *end; worker->channel >= 0 &&
                          (end = memchr(unread->data + from, '\n', unread->length - from));) {
        from = (size_t)(end - unread->data) + 1;
        deliver_line(worker, unread->data + start, from - start);
        start = from;
    }
    buf_consume(unread, start);
}

/* Returns how many bytes there were. */
static size_t read_some(struct worker *worker)
{
    char chunk[READ_BYTES];
    ssize_t got = TEMP_FAILURE_RETRY(recv(worker->channel, chunk, sizeof(chunk), MSG_DONTWAIT));
    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            hang_up(worker);
        return 0;
    }
    size_t old_length = worker->unread.length;
    buf_add(&worker->unread, chunk, (size_t)got);
    deliver_lines(worker, old_length);
    if (worker->unread.length > WORKER_LINE_BYTES_MAX)
        worker_stop(worker);
    return (size_t)got;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct worker *worker = context;
    size_t got = read_some(worker);
    if (worker->channel < 0)
        return;
    struct timeval pause = clock_timeval(READ_PAUSE_MS);
    if (worker->config.says_much && got > 0 && got < READ_BYTES)
        evtimer_add(worker->pause, &pause);
    else
        event_add(worker->readable, NULL);
}

/* The worker says a line and then looks whether it is cut off; we cut it off and then read. So it
 * is never more than one step beyond the last line that we have read. That also ends the loop. */
void worker_cut_off(struct worker *worker)
{
    shutdown(worker->channel, SHUT_WR);
    while (worker->channel >= 0 && read_some(worker) > 0)
        continue;
}

void worker_proceed(struct worker *worker)
{
    /* If it has died, the channel's end tells us. */
    send(worker->channel, "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void worker_tell(struct worker *worker, const json_t *message)
{
    struct buf line = {0};
    json_write(&line, message);
    buf_add_char(&line, '\n');
    /* The socket has room for any real answer. Given part of one, the worker hears the end. */
    if (send(worker->channel, line.data, line.length, MSG_DONTWAIT | MSG_NOSIGNAL) !=
        (ssize_t)line.length)
        shutdown(worker->channel, SHUT_WR);
    buf_fini(&line);
}

/* A file in memory takes a request of any size at once, where a pipe would make us wait. */
static int store_request(const struct buf *request, struct error *err)
{
    int fd = memfd_create("request", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, request->data, request->length) < 0 ||
        lseek(fd, 0, SEEK_SET) < 0) {
        error_from_errno(err, errno, "cannot pass on the request");
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    return fd;
}

static int launch(struct worker *worker, int request, struct error *err)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return error_from_errno(err, errno, "cannot make a channel");

    const struct worker_config *config = &worker->config;
    const char *option = WORKER_TASK_OPTIONS[config->task];
    const struct process_spec spec = {
        .argv = config->saved
                    ? (const char *const[]){SAVED_WORKER_ARGV(config->saved), option, NULL}
                    : (const char *const[]){config->program, option, NULL},
        .may_outlive_us = config->task == WORKER_FIX,
        .whole_environment = true,
    };
    const int descriptors[WORKER_FD_COUNT] = {
        [STDIN_FILENO] = request,
        [STDOUT_FILENO] = -1,
        [STDERR_FILENO] = STDERR_FILENO,
        [WORKER_CHANNEL_FD] = channel[1],
        [WORKER_INOTIFY_FD] = config->task == WORKER_PROBE ? config->inotify : config->lock,
    };
    int rc = process_start(&spec, descriptors, WORKER_FD_COUNT, &worker->process, err);
    close(channel[1]);
    if (rc < 0)
        close(channel[0]);
    else
        worker->channel = channel[0];
    return rc;
}

struct worker *worker_start(const struct worker_config *config, const struct buf *request,
                            struct error *err)
{
    struct worker *worker = NEW(struct worker);
    *worker = (struct worker){.config = *config, .pidfd = -1};
    int stored = store_request(request, err);
    int rc = stored < 0 ? -1 : launch(worker, stored, err);
    if (stored >= 0)
        close(stored);
    if (rc < 0) {
        error_prefix(err, "the agent's worker, %s", config->program);
        free(worker);
        return NULL;
    }
    worker->reaper = evtimer_new(config->loop, on_reap, worker);
    worker->pause = evtimer_new(config->loop, on_readable, worker);
    worker->readable = event_new(config->loop, worker->channel, EV_READ, on_readable, worker);
    event_add(worker->readable, NULL);
    return worker;
}

void worker_free(struct worker *worker)
{
    if (worker->config.task == WORKER_FIX)
        worker->process.pid = 0; /* Half a restart is worse than one that nobody saw end. */
    if (worker->process.pid)
        process_kill(&worker->process);
    hang_up(worker);
    int64_t until_ms = clock_mono_ms() + LAST_REAP_MS;
    while (worker->process.pid && !process_reap(&worker->process, false) &&
           clock_mono_ms() < until_ms)
        poll(NULL, 0, REAP_FIRST_MS);
    event_free(worker->reaper);
    if (worker->pidfd >= 0)
        close(worker->pidfd);
    buf_fini(&worker->unread);
    free(worker);
}
