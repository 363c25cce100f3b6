#include "swarm/swarm.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "swarm/hosts.h"
#include "swarm/member.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/tls_lean.h"

/* Open files beside the agents' sockets. A swarm whose limit leaves fewer does not start. */
#define SPARE_FILES 32

/* Agents start in batches, since making their keys keeps the loop from sending pulses. */
#define STARTS_PER_TICK 32
#define START_TICK_MS 10
#define TALLY_TICK_MS SECOND_MS

struct swarm {
    const struct swarm_options *options;
    struct swarm_shared shared;
    int lock;
    struct member **members;
    size_t started;
    size_t online_logged;
    struct event *start_tick, *tally_tick, *hang_up;
};

/* Keys are made and read only as fast as agents get through, so those on line keep pulsing. */
static void start_some(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct swarm *swarm = argument;
    if (!list_is_empty(&swarm->shared.dialer->waiting))
        return;
    for (int i = 0; i < STARTS_PER_TICK && swarm->started < swarm->options->count; i++) {
        struct error err;
        size_t site_size = swarm->options->site_size;
        char *subcloud =
            xasprintf("%s-%zu", swarm->options->prefix, swarm->started / site_size + 1);
        struct member *member =
            member_new(&swarm->shared, subcloud, swarm->started % site_size + 1, &err);
        free(subcloud);
        if (!member) {
            runner_fail(&swarm->shared.runner, &err);
            return;
        }
        swarm->members[swarm->started++] = member;
    }
    if (swarm->started == swarm->options->count)
        event_del(swarm->start_tick);
}

static void tally(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct swarm *swarm = argument;
    if (swarm->shared.online != swarm->online_logged)
        log_info("%zu of %zu agents are connected", swarm->shared.online, swarm->options->count);
    swarm->online_logged = swarm->shared.online;
}

static void reread_hosts(evutil_socket_t number, short what, void *argument)
{
    (void)number, (void)what;
    struct swarm *swarm = argument;
    const char *path = swarm->options->hosts_path;
    if (!path)
        return;
    struct error err;
    struct hosts *hosts = hosts_read(path, &err);
    if (!hosts) {
        log_warn("keeping the hosts as they were: %s", err.text);
        return;
    }
    struct hosts *before = swarm->shared.hosts;
    swarm->shared.hosts = hosts;
    for (size_t i = 0; i < swarm->started; i++)
        member_review(swarm->members[i], before);
    hosts_free(before);
    log_info("reread %s", path);
}

static int prepare(struct swarm *swarm, struct error *err)
{
    const struct swarm_options *options = swarm->options;
    struct swarm_shared *shared = &swarm->shared;
    size_t files_max = open_files_raise_limit();
    if (options->count + SPARE_FILES > files_max)
        return error_set(err,
                         "%zu agents need %zu open files and the limit is %zu: raise it "
                         "(ulimit -Hn), or run several swarms, each with its own --prefix",
                         options->count, options->count + SPARE_FILES, files_max);
    if (runner_init(&shared->runner, err) < 0 ||
        (options->token && !(shared->token = token_read(options->token, err))) ||
        !(shared->hosts = hosts_read(options->hosts_path, err)) ||
        folder_make(options->state, 0700, err) < 0 ||
        (swarm->lock = folder_lock(options->state, "muster-swarm", err)) < 0)
        return -1;
    shared->dialer = dialer_new(shared->runner.loop, tls_lean_library(), err);
    return shared->dialer ? 0 : -1;
}

static struct event *every(struct swarm *swarm, int64_t period_ms, event_callback_fn tick)
{
    struct timeval period = clock_timeval(period_ms);
    struct event *timer = event_new(swarm->shared.runner.loop, -1, EV_PERSIST, tick, swarm);
    event_add(timer, &period);
    return timer;
}

static int run(struct swarm *swarm, struct error *err)
{
    swarm->members = xcalloc(swarm->options->count, sizeof(struct member *));
    swarm->start_tick = every(swarm, START_TICK_MS, start_some);
    swarm->tally_tick = every(swarm, TALLY_TICK_MS, tally);
    swarm->hang_up = evsignal_new(swarm->shared.runner.loop, SIGHUP, reread_hosts, swarm);
    evsignal_add(swarm->hang_up, NULL);

    int rc = runner_run(&swarm->shared.runner, err);

    while (swarm->started > 0)
        member_free(swarm->members[--swarm->started]);
    free(swarm->members);
    event_free(swarm->start_tick);
    event_free(swarm->tally_tick);
    event_free(swarm->hang_up);
    return rc;
}

int swarm_run(const struct swarm_options *options, struct error *err)
{
    struct swarm swarm = {.options = options,
                          .shared.state = options->state,
                          .shared.log_fixes = options->log_fixes,
                          .lock = -1};
    int rc = prepare(&swarm, err) < 0 ? -1 : run(&swarm, err);

    dialer_free(swarm.shared.dialer);
    token_free(swarm.shared.token);
    hosts_free(swarm.shared.hosts);
    runner_fini(&swarm.shared.runner);
    if (swarm.lock >= 0)
        close(swarm.lock);
    return rc;
}
