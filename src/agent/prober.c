#include "agent/prober.h"

#include <stdlib.h>

#include "agent/watch.h"
#include "agent/worker.h"
#include "base/index.h"
#include "base/list.h"
#include "base/log.h"
#include "sys/clock.h"

/* Each kind has a share of its own, so that hanging commands leave room for files. At three
 * descriptors a worker, all of them fit under the usual limit of 1,024. Further probes wait, until
 * their timeout. */
#define WORKERS_MAX 288
#define WORKERS_PER_KIND_MAX 96

/* The worker's own deadline comes this much before ours, so that it can say what was slow. */
#define WORKER_MARGIN_MS 100

struct prober {
    struct prober_config config;
    struct watcher *watcher;
    struct index checks;
    struct list waiting; /* Checks whose request has no worker yet, oldest first. */
    struct list jobs;
    struct event *starter;
    struct log_limit gap_warnings;
};

struct watched_check {
    char *name;
    struct prober *prober;
    struct check_watch *watch;

    /* The request that is still to be answered. */
    uint64_t request;
    char *kind;
    json_t *input; /* Only while it waits. */
    int64_t timeout_ms;
    int64_t deadline_ms;
    struct event *deadline;
    struct list in_waiting;
    struct probe_job *job;
};

/* A worker's place among the limits, which it keeps until it has really ended. */
struct probe_job {
    struct prober *prober;
    struct list in_prober;
    struct worker *worker;
    struct watched_check *check; /* NULL once its answer is given or no longer wanted. */
    char *check_name;
    char *kind;
    bool marks_reported;
};

static void start_soon(struct prober *prober)
{
    /* Workers start through the loop, one a turn, so that a burst of requests cannot delay a
     * heartbeat. */
    if (!list_is_empty(&prober->waiting))
        evtimer_add(prober->starter, &(struct timeval){0});
}

static void sweep_watches(struct prober *prober)
{
    LIST_EACH(link, &prober->jobs) {
        const struct probe_job *job = CONTAINER_OF(link, struct probe_job, in_prober);
        if (job->check && !job->marks_reported)
            return;
    }
    watcher_sweep(prober->watcher);
}

static void release_job(struct watched_check *check)
{
    check->job->check = NULL;
    check->job = NULL;
}

static void drop_request(struct watched_check *check)
{
    if (check->job) {
        worker_stop(check->job->worker);
        release_job(check);
    }
    evtimer_del(check->deadline);
    list_remove(&check->in_waiting);
    json_set_ref(&check->input, NULL);
}

/* The callback may forget the check, so nothing may use it after this. */
static void answer(struct watched_check *check, struct probe_answer outcome)
{
    const struct prober_config *config = &check->prober->config;
    char *name = xstrdup(check->name);
    outcome.request = check->request;
    outcome.check = name;
    drop_request(check);
    config->answered(config->context, &outcome);
    free(name);
}

static void answer_error(struct watched_check *check, const char *error_class, const char *error)
{
    answer(check, (struct probe_answer){.error_class = error_class, .error = error});
}

static void take_marks(struct probe_job *job, json_t *report)
{
    struct prober *prober = job->prober;
    const char *gap = json_get_text(report, "gap");
    if (gap && watcher_descriptor(prober->watcher) >= 0)
        log_limited(&prober->gap_warnings, clock_mono_ms(),
                    "cannot watch all that the check %s looks at (%s), so its drift may show only "
                    "at its interval; see permissions and fs.inotify.max_user_watches",
                    job->check_name, gap);
    watch_set(job->check->watch, json_object_get(report, "marks"));
    job->marks_reported = true;
    worker_proceed(job->worker);
}

static void on_worker_said(void *context, json_t *message)
{
    struct probe_job *job = context;
    struct watched_check *check = job->check;
    if (!check)
        return;
    if (json_object_get(message, "marks")) {
        take_marks(job, message);
        return;
    }
    if (json_get_flag(message, "moved"))
        watch_trigger(check->watch);

    release_job(check); /* The worker ends by itself. */
    json_t *facts = json_object_get(message, "facts");
    if (json_is_object(facts))
        answer(check, (struct probe_answer){.facts = facts});
    else
        answer_error(check, json_get_text_or(message, "error_class", "failed"),
                     json_get_text_or(message, "error", "the agent's worker gave no facts"));
}

static void job_free(struct probe_job *job)
{
    if (job->check)
        release_job(job->check);
    list_remove(&job->in_prober);
    if (job->worker)
        worker_free(job->worker);
    free(job->check_name);
    free(job->kind);
    free(job);
}

static void on_worker_ended(void *context, const char *how)
{
    struct probe_job *job = context;
    struct prober *prober = job->prober;
    struct watched_check *unanswered = job->check;
    job_free(job);
    sweep_watches(prober);
    start_soon(prober);

    if (unanswered) {
        struct error err;
        error_set(&err, "the agent's worker %s before it answered", how);
        answer_error(unanswered, "failed", err.text);
    }
}

static json_t *make_request(const struct watched_check *check)
{
    const struct prober_config *config = &check->prober->config;
    json_t *request = json_object();
    json_put_text(request, "kind", check->kind);
    json_put(request, "input", json_incref(check->input));
    json_put_text(request, "root", config->root);
    json_put_text(request, "state", config->state);
    json_put_text(request, "subcloud", config->subcloud);
    json_put_text(request, "host", config->host);
    json_put_flag(request, "read_only", config->read_only);
    json_put_int(request, "deadline_ms",
                 check->deadline_ms - min_ms(WORKER_MARGIN_MS, check->timeout_ms / 10));
    return request;
}

static void start_job(struct watched_check *check)
{
    struct prober *prober = check->prober;
    struct probe_job *job = NEW(struct probe_job);
    *job = (struct probe_job){.prober = prober,
                              .check = check,
                              .check_name = xstrdup(check->name),
                              .kind = xstrdup(check->kind)};
    list_append(&prober->jobs, &job->in_prober);
    list_remove(&check->in_waiting);
    check->job = job;

    /* The worker is looked for each time, so that an upgrade or a repair needs no restart. */
    char *program = prober->config.worker ? xstrdup(prober->config.worker) : worker_locate();
    const struct worker_config config = {
        .loop = prober->config.loop,
        .program = program,
        .inotify = watcher_descriptor(prober->watcher),
        .said = on_worker_said,
        .ended = on_worker_ended,
        .context = job,
    };
    struct error err;
    json_t *request = make_request(check);
    job->worker = worker_start(&config, request, &err);
    json_decref(request);
    json_set_ref(&check->input, NULL);
    free(program);

    if (!job->worker) {
        job_free(job);
        answer_error(check, "failed", err.text);
    }
}

/* Why the check's worker cannot start yet, or NULL. */
static const char *why_waiting(const struct watched_check *check)
{
    size_t all = 0, of_kind = 0;
    LIST_EACH(link, &check->prober->jobs) {
        const struct probe_job *job = CONTAINER_OF(link, struct probe_job, in_prober);
        /* A check has one worker at most, or each retry against a dead file server would add a
         * process that cannot be killed. */
        if (text_equal(job->check_name, check->name))
            return "its last probe is stuck in the kernel and cannot be killed; "
                   "look for a mount or a device that hangs";
        all++;
        of_kind += text_equal(job->kind, check->kind);
    }
    return all >= WORKERS_MAX || of_kind >= WORKERS_PER_KIND_MAX ? "too many others are running"
                                                                 : NULL;
}

static void on_start(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct prober *prober = context;
    LIST_EACH(link, &prober->waiting) {
        struct watched_check *check = CONTAINER_OF(link, struct watched_check, in_waiting);
        if (!why_waiting(check)) {
            start_soon(prober);
            start_job(check);
            return;
        }
    }
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct watched_check *check = context;
    const char *why = check->job ? NULL : why_waiting(check);
    struct error err;
    error_set(&err, "the probe did not %s within %s%s%s", check->job ? "end" : "start",
              duration_text(check->timeout_ms).text, why ? ": " : "", why ? why : "");
    answer_error(check, "timeout", err.text);
}

static void on_changed(void *context)
{
    const struct watched_check *check = context;
    const struct prober_config *config = &check->prober->config;
    char *name = xstrdup(check->name); /* The callback may forget the check. */
    config->changed(config->context, name);
    free(name);
}

static struct watched_check *check_for(struct prober *prober, const char *name)
{
    struct watched_check *check = index_find(&prober->checks, name);
    if (!check) {
        check = NEW(struct watched_check);
        check->name = xstrdup(name);
        check->prober = prober;
        check->watch = watch_new(prober->watcher, on_changed, check);
        check->deadline = evtimer_new(prober->config.loop, on_deadline, check);
        index_add(&prober->checks, check);
    }
    return check;
}

static void check_free(struct watched_check *check)
{
    drop_request(check);
    index_remove(&check->prober->checks, check);
    watch_free(check->watch);
    event_free(check->deadline);
    free(check->kind);
    free(check->name);
    free(check);
}

void prober_run(struct prober *prober, const struct probe_request *request)
{
    struct watched_check *check = check_for(prober, request->check);
    drop_request(check);
    check->request = request->request;
    xstrset(&check->kind, request->kind);
    check->input = json_deep_copy(request->input);
    check->timeout_ms = max_ms(0, min_ms(request->timeout_ms, DURATION_MAX_MS));
    check->deadline_ms = clock_mono_ms() + check->timeout_ms;

    struct timeval timeout = clock_timeval(check->timeout_ms);
    evtimer_add(check->deadline, &timeout);
    list_append(&prober->waiting, &check->in_waiting);
    start_soon(prober);
}

void prober_forget(struct prober *prober, const char *check)
{
    struct watched_check *known = index_find(&prober->checks, check);
    if (known)
        check_free(known);
    sweep_watches(prober);
}

void prober_forget_all(struct prober *prober)
{
    for (struct watched_check *check; (check = index_last(&prober->checks));)
        check_free(check);
    sweep_watches(prober);
}

struct prober *prober_new(const struct prober_config *config, struct error *err)
{
    if (config->root[0] != '/') {
        error_invalid(err, "the root \"%s\" is not an absolute path", config->root);
        return NULL;
    }
    struct prober *prober = NEW(struct prober);
    prober->config = *config;
    prober->watcher = watcher_new(config->loop);
    prober->starter = evtimer_new(config->loop, on_start, prober);
    list_init(&prober->waiting);
    list_init(&prober->jobs);
    return prober;
}

void prober_free(struct prober *prober)
{
    if (!prober)
        return;
    prober_forget_all(prober);
    for (struct list *link; (link = list_pop(&prober->jobs));)
        job_free(CONTAINER_OF(link, struct probe_job, in_prober));
    watcher_free(prober->watcher);
    event_free(prober->starter);
    index_fini(&prober->checks);
    free(prober);
}
