#include "agent/saved_sweeper.h"

#include <stdlib.h>
#include <unistd.h>

#include "guard/lease_file.h"
#include "guard/saved_worker.h"
#include "probes/saved/step.h"
#include "sys/clock.h"

/* A step outlives its age by at most a tenth, within these bounds. */
#define PERIOD_MS_MIN (SECOND_MS / 10)
#define PERIOD_MS_MAX HOUR_MS

/* An agent that is restarted more often than the period must sweep too. */
#define FIRST_SWEEP_MS_MAX MINUTE_MS

struct saved_sweeper {
    struct saved_sweeper_config config;
    struct event *timer;
    struct job job;
};

static bool is_saved(const char *state, const char *step)
{
    char *folder = saved_steps_folder(state), *path = xasprintf("%s/%s", folder, step);
    bool exists = access(path, F_OK) == 0;
    free(path);
    free(folder);
    return exists;
}

/* If the lease cannot be read, any step may be the one on trial. */
static void sweep(struct job *job)
{
    const struct saved_sweeper_config *config =
        &CONTAINER_OF(job, struct saved_sweeper, job)->config;
    struct lease_file lease;
    struct error err;
    char *leased = NULL; /* The latest step that had a lease. */
    bool is_on_trial = false;
    if (lease_file_open(&lease, config->state, &err) == 0) {
        xstrset(&leased, lease.step);
        is_on_trial = trial_is_unsettled(lease.state);
        lease_file_close(&lease);
    } else if (err.kind != ERROR_NOT_FOUND) {
        return;
    }
    saved_steps_expire(config->state, config->limits, is_on_trial ? leased : NULL);
    if (!is_on_trial && !(leased && is_saved(config->state, leased)))
        saved_worker_remove(config->state);
    free(leased);
}

static void sweep_later(struct saved_sweeper *sweeper, int64_t delay_ms_max)
{
    int64_t period_ms = max_ms(sweeper->config.limits.age_ms / 10, PERIOD_MS_MIN);
    struct timeval delay = clock_timeval(min_ms(period_ms, delay_ms_max));
    evtimer_add(sweeper->timer, &delay);
}

static void on_swept(struct job *job)
{
    sweep_later(CONTAINER_OF(job, struct saved_sweeper, job), PERIOD_MS_MAX);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct saved_sweeper *sweeper = context;
    if (sweeper->config.is_fixing(sweeper->config.context))
        sweep_later(sweeper, FIRST_SWEEP_MS_MAX);
    else
        pool_submit(sweeper->config.pool, &sweeper->job);
}

struct saved_sweeper *saved_sweeper_new(const struct saved_sweeper_config *config)
{
    struct saved_sweeper *sweeper = NEW(struct saved_sweeper);
    *sweeper = (struct saved_sweeper){.config = *config,
                                      .timer = evtimer_new(config->loop, on_timer, sweeper),
                                      .job = {.work = sweep, .done = on_swept}};
    sweep_later(sweeper, FIRST_SWEEP_MS_MAX);
    return sweeper;
}

void saved_sweeper_free(struct saved_sweeper *sweeper)
{
    event_free(sweeper->timer);
    free(sweeper);
}
