#include "agent/prober.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "agent/mount_watch.h"
#include "agent/probe_job.h"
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

/* The heap that a round has used is given back this long after it, when its answers have left. */
#define TRIM_DELAY_MS SECOND_MS

struct prober {
    struct prober_config config;
    struct watcher *watcher;
    struct mount_watch *mounts; /* Or NULL. */
    struct index checks;
    struct list waiting; /* Requests that have no worker yet, oldest first. */
    struct list places;
    struct event *starter, *trimmer;
    struct log_limit gap_warnings;
};

/* There are hundreds of these, so they hold nothing that only a request needs. */
struct watched_check {
    char *name;
    struct prober *prober;
    struct check_watch *watch; /* NULL if it is forgotten, but still held by a job. */
    struct pending_probe *pending;
    struct probe_job *job; /* Whose worker may be looking at it, perhaps for an earlier request. */
    bool was_slow;
    bool is_watched;     /* As its last answer said. */
    bool missed_a_mount; /* One came after its present request. */
};

/* A request that is still to be answered. */
struct pending_probe {
    struct watched_check *check;
    uint64_t request;
    char *kind;
    char *input; /* As text, which is far smaller. */
    int64_t timeout_ms;
    int64_t deadline_ms;
    struct event *deadline;
    size_t batch_max;       /* It shrinks each time that a job hands the probe back. */
    struct list in_waiting; /* Unless the check's job runs it. */
};

/* A worker's place among the limits, which it keeps until it has really ended. */
struct worker_place {
    struct list in_prober;
    struct prober *prober;
    struct probe_job *job;
    char *kind;
    bool is_first_try;
};

static void start_soon(struct prober *prober)
{
    /* Workers start through the loop, one a turn, so that a burst of requests cannot delay a
     * heartbeat. */
    if (!list_is_empty(&prober->waiting) && !evtimer_pending(prober->starter, NULL))
        evtimer_add(prober->starter, &(struct timeval){0});
}

static void sweep_watches(struct prober *prober)
{
    LIST_EACH(link, &prober->places) {
        if (probe_job_owes_marks(CONTAINER_OF(link, struct worker_place, in_prober)->job))
            return;
    }
    watcher_sweep(prober->watcher);
}

static bool is_running(const struct pending_probe *pending)
{
    return pending && !list_is_linked(&pending->in_waiting);
}

static void free_pending(struct watched_check *check)
{
    struct pending_probe *pending = check->pending;
    if (!pending)
        return;
    check->pending = NULL;
    list_remove(&pending->in_waiting);
    event_free(pending->deadline);
    free(pending->input);
    free(pending->kind);
    free(pending);
}

static void withdraw_from_job(struct watched_check *check)
{
    if (check->job && is_running(check->pending))
        probe_job_withdraw(check->job, check);
}

static void free_if_unused(struct watched_check *check)
{
    if (check->watch || check->job)
        return;
    index_remove(&check->prober->checks, check);
    free(check->name);
    free(check);
}

/* The callback may forget the check, so nothing may use it after this. */
static void answer(struct watched_check *check, struct probe_answer outcome)
{
    const struct prober_config *config = &check->prober->config;
    char *name = xstrdup(check->name);
    outcome.request = check->pending->request;
    outcome.check = name;
    free_pending(check);
    config->answered(config->context, &outcome);
    free(name);
}

static void answer_error(struct watched_check *check, const char *error_class, const char *error)
{
    answer(check, (struct probe_answer){.error_class = error_class, .error = error});
}

static void on_gap(void *owner, const char *why)
{
    const struct watched_check *check = owner;
    if (watcher_descriptor(check->prober->watcher) >= 0)
        log_limited(&check->prober->gap_warnings, clock_mono_ms(),
                    "cannot watch all that the check %s looks at (%s), so its drift may show only "
                    "at its interval; see permissions and fs.inotify.max_user_watches",
                    check->name, why);
}

static void on_slow(void *owner)
{
    struct watched_check *check = owner;
    check->was_slow = true;
}

static void on_answered(void *owner, json_t *message, bool was_slow)
{
    struct watched_check *check = owner;
    check->was_slow = was_slow;
    check->is_watched = json_get_flag(message, "watched") && check->prober->mounts;
    if (check->is_watched && check->missed_a_mount)
        watch_trigger(check->watch);
    json_t *facts = json_object_get(message, "facts");
    if (json_is_object(facts))
        answer(check, (struct probe_answer){.facts = facts, .watched = check->is_watched});
    else
        answer_error(check, json_get_text_or(message, "error_class", "failed"),
                     json_get_text_or(message, "error", "the agent's worker gave no facts"));
}

static void on_released(void *owner, size_t batch_max)
{
    struct watched_check *check = owner;
    check->job = NULL;
    if (is_running(check->pending)) {
        check->pending->batch_max = batch_max;
        list_append(&check->prober->waiting, &check->pending->in_waiting);
    }
    start_soon(check->prober);
    free_if_unused(check);
}

static void on_overdue(void *context)
{
    const struct worker_place *place = context;
    start_soon(place->prober);
}

static void place_free(struct worker_place *place)
{
    list_remove(&place->in_prober);
    if (place->job)
        probe_job_free(place->job);
    free(place->kind);
    free(place);
}

static void on_job_ended(void *context)
{
    struct worker_place *place = context;
    struct prober *prober = place->prober;
    place_free(place);
    sweep_watches(prober);
    start_soon(prober);
    struct timeval delay = clock_timeval(TRIM_DELAY_MS);
    if (!evtimer_pending(prober->trimmer, NULL))
        evtimer_add(prober->trimmer, &delay);
}

static void on_trim(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    malloc_trim(0);
}

static const struct probe_job_handlers job_handlers = {
    .gap = on_gap,
    .slow = on_slow,
    .answered = on_answered,
    .released = on_released,
    .overdue = on_overdue,
    .ended = on_job_ended,
};

static json_t *make_request(const struct prober_config *config, const char *kind)
{
    json_t *request = json_object();
    json_put_text(request, "kind", kind);
    json_put_text(request, "root", config->root);
    json_put_text(request, "state", config->state);
    json_put_text(request, "subcloud", config->subcloud);
    json_put_text(request, "host", config->host);
    json_put_flag(request, "read_only", config->read_only);
    return request;
}

struct gathering {
    const struct pending_probe *first;
    struct job_probe *probes;
    size_t count, input_bytes;
};

static void gather(struct gathering *batch, bool slow_ones)
{
    const struct pending_probe *first = batch->first;
    LIST_EACH(link, &first->check->prober->waiting) {
        if (batch->count == first->batch_max || batch->input_bytes >= BATCH_INPUT_BYTES_MAX)
            return;
        const struct pending_probe *next = CONTAINER_OF(link, struct pending_probe, in_waiting);
        struct watched_check *check = next->check;
        if (check->job || check->was_slow != slow_ones || next->batch_max != first->batch_max ||
            !text_equal(next->kind, first->kind))
            continue;
        batch->probes[batch->count++] =
            (struct job_probe){check, check->watch, next->input, next->deadline_ms};
        batch->input_bytes += strlen(next->input);
    }
}

static struct probe_job *start_job(struct worker_place *place, const struct gathering *batch,
                                   struct error *err)
{
    const struct prober *prober = place->prober;
    /* The worker is looked for each time, so that an upgrade or a repair needs no restart. */
    char *program = prober->config.worker ? xstrdup(prober->config.worker) : worker_locate();
    const struct probe_job_config config = {
        .loop = prober->config.loop,
        .watcher = prober->watcher,
        .program = program,
        .request = make_request(&prober->config, place->kind),
        .handlers = &job_handlers,
        .context = place,
    };
    struct probe_job *job = probe_job_start(&config, batch->probes, batch->count, err);
    json_decref(config.request);
    free(program);
    return job;
}

static bool is_first_try(const struct pending_probe *pending)
{
    return pending->batch_max == BATCH_PROBES_MAX;
}

/* Start a worker for this request, and for those that can go with it. */
static void start_batch(const struct pending_probe *first)
{
    struct gathering batch = {.first = first,
                              .probes = xcalloc(first->batch_max, sizeof(struct job_probe))};
    gather(&batch, false);
    gather(&batch, true); /* Last, where they hold up no quick one. */

    struct worker_place *place = NEW(struct worker_place);
    *place = (struct worker_place){.prober = first->check->prober,
                                   .kind = xstrdup(first->kind),
                                   .is_first_try = is_first_try(first)};
    struct error err;
    place->job = start_job(place, &batch, &err);
    if (place->job) {
        list_append(&place->prober->places, &place->in_prober);
        for (size_t i = 0; i < batch.count; i++) {
            struct watched_check *check = batch.probes[i].owner;
            check->job = place->job;
            list_remove(&check->pending->in_waiting);
        }
    } else {
        place_free(place);
        for (size_t i = 0; i < batch.count; i++) /* The others try, and fail, one a turn. */
            ((struct watched_check *)batch.probes[i].owner)->pending->batch_max = 1;
        answer_error(first->check, "failed", err.text);
    }
    free(batch.probes);
}

/* Why the request's worker cannot start yet, or NULL. */
static const char *why_waiting(const struct pending_probe *pending)
{
    /* A check has one worker at most, or each retry against a dead file server would add a process
     * that cannot be killed. */
    const struct watched_check *check = pending->check;
    if (check->job)
        return "its last probe is stuck in the kernel and cannot be killed; "
               "look for a mount or a device that hangs";

    size_t all = 0, of_kind = 0;
    LIST_EACH(link, &check->prober->places) {
        const struct worker_place *place = CONTAINER_OF(link, struct worker_place, in_prober);
        all++;
        if (!text_equal(place->kind, pending->kind))
            continue;
        of_kind++;
        /* This is how requests that come one by one gather, though a lone one starts at once. */
        if (is_first_try(pending) && place->is_first_try &&
            probe_job_is_brisk(place->job, pending->timeout_ms))
            return "others of its kind were running";
    }
    return all >= WORKERS_MAX || of_kind >= WORKERS_PER_KIND_MAX ? "too many others are running"
                                                                 : NULL;
}

static void on_start(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct prober *prober = context;
    LIST_EACH(link, &prober->waiting) {
        const struct pending_probe *pending = CONTAINER_OF(link, struct pending_probe, in_waiting);
        if (!why_waiting(pending)) {
            start_soon(prober);
            start_batch(pending);
            return;
        }
    }
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct pending_probe *pending = context;
    const char *why = is_running(pending) ? NULL : why_waiting(pending);
    struct error err;
    error_set(&err, "the probe did not %s within %s%s%s", is_running(pending) ? "end" : "start",
              duration_text(pending->timeout_ms).text, why ? ": " : "", why ? why : "");
    withdraw_from_job(pending->check);
    answer_error(pending->check, "timeout", err.text);
}

static void on_changed(void *context)
{
    const struct watched_check *check = context;
    const struct prober_config *config = &check->prober->config;
    char *name = xstrdup(check->name); /* The callback may forget the check. */
    config->changed(config->context, name);
    free(name);
}

/* Other checks make no promise to notice a change, and are left to their intervals. */
static void on_mounts_changed(void *context)
{
    struct prober *prober = context;
    INDEX_FOREACH(struct watched_check, check, &prober->checks) {
        if (check->pending)
            check->missed_a_mount = true;
        else if (check->watch && check->is_watched)
            watch_trigger(check->watch);
    }
}

static struct watched_check *check_for(struct prober *prober, const char *name)
{
    struct watched_check *check = index_find(&prober->checks, name);
    if (!check) {
        check = NEW(struct watched_check);
        check->name = xstrdup(name);
        check->prober = prober;
        index_add(&prober->checks, check);
    }
    if (!check->watch)
        check->watch = watch_new(prober->watcher, on_changed, check);
    return check;
}

static void forget(struct watched_check *check)
{
    withdraw_from_job(check);
    free_pending(check);
    if (check->watch)
        watch_free(check->watch);
    check->watch = NULL;
    free_if_unused(check);
}

static char *input_text(const json_t *input)
{
    struct buf text = {0};
    json_write(&text, input ? input : json_null());
    return buf_take(&text);
}

void prober_run(struct prober *prober, const struct probe_request *request)
{
    struct watched_check *check = check_for(prober, request->check);
    withdraw_from_job(check);
    free_pending(check);
    check->missed_a_mount = false;

    struct pending_probe *pending = check->pending = NEW(struct pending_probe);
    int64_t timeout_ms = max_ms(0, min_ms(request->timeout_ms, DURATION_MAX_MS));
    *pending = (struct pending_probe){
        .check = check,
        .request = request->request,
        .kind = xstrdup(request->kind),
        .input = input_text(request->input),
        .timeout_ms = timeout_ms,
        .deadline_ms = clock_mono_ms() + timeout_ms,
        .deadline = evtimer_new(prober->config.loop, on_deadline, pending),
        .batch_max = probe_job_batch_max(request->kind),
    };
    struct timeval timeout = clock_timeval(timeout_ms);
    evtimer_add(pending->deadline, &timeout);
    list_append(&prober->waiting, &pending->in_waiting);
    start_soon(prober);
}

void prober_forget(struct prober *prober, const char *check)
{
    struct watched_check *known = index_find(&prober->checks, check);
    if (known)
        forget(known);
    sweep_watches(prober);
}

void prober_forget_all(struct prober *prober)
{
    for (size_t left = prober->checks.count; left > 0; left--)
        forget(index_at(&prober->checks, left - 1));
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
    prober->mounts = mount_watch_new(config->loop, on_mounts_changed, prober);
    prober->starter = evtimer_new(config->loop, on_start, prober);
    prober->trimmer = evtimer_new(config->loop, on_trim, NULL);
    list_init(&prober->waiting);
    list_init(&prober->places);
    return prober;
}

void prober_free(struct prober *prober)
{
    if (!prober)
        return;
    for (struct list *link; (link = list_pop(&prober->places));)
        place_free(CONTAINER_OF(link, struct worker_place, in_prober));
    INDEX_FOREACH(struct watched_check, check, &prober->checks)
        check->job = NULL;
    prober_forget_all(prober);
    mount_watch_free(prober->mounts);
    watcher_free(prober->watcher);
    event_free(prober->trimmer);
    event_free(prober->starter);
    index_fini(&prober->checks);
    free(prober);
}
