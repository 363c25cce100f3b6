#include "agent/probe_job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/worker.h"
#include "sys/clock.h"

/* The worker's own deadline comes this much before ours, so that it can say what was slow. */
#define WORKER_MARGIN_MS 100

/* A batch has this long, or this share of the time to its first deadline if that is less. Then it
 * is cut: the worker keeps the probe in hand, and the unanswered rest are divided among CUT_PARTS
 * new batches. So even a probe among hundreds that hang is alone after a few cuts. */
#define SLICE_MS 250
#define SLICES_PER_DEADLINE 10
#define CUT_PARTS 8

enum batching {
    BATCH_NEVER, /* It runs programs of the operator's, waits for a server, or is rare. */
    BATCH_CUT,
    BATCH_WHOLE, /* One reading answers them all, so if that is slow, a cut would only repeat it. */
};

struct probe_job {
    struct probe_job_config config;
    enum batching batching;
    struct worker *worker;
    struct event *slice;
    int64_t slice_ms;
    bool is_overdue;
    bool has_common;  /* The worker has begun as one that knows batches does. */
    bool is_narrowed; /* It holds only one of its probes, and goes on to no other. */

    size_t marked, answered; /* How far the worker has come, in each of its two passes. */
    size_t wanted;           /* How many probes have a watch. */
    size_t count;
    /* Here `watch` is NULL once no answer is wanted, and `owner` once the probe is released. */
    struct job_probe probes[];
};

static enum batching batching_of(const char *kind)
{
    static const struct {
        const char *kind;
        enum batching batching;
    } kinds[] = {{"directory", BATCH_CUT},
                 {"file", BATCH_CUT},
                 {"package", BATCH_WHOLE},
                 {"sysctl", BATCH_CUT},
                 {"user", BATCH_CUT}};
    size_t length = strcspn(kind, "+"); /* Added keys follow. */
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        if (strncmp(kinds[i].kind, kind, length) == 0 && kinds[i].kind[length] == '\0')
            return kinds[i].batching;
    }
    return BATCH_NEVER;
}

size_t probe_job_batch_max(const char *kind)
{
    return batching_of(kind) == BATCH_NEVER ? 1 : BATCH_PROBES_MAX;
}

/* The position of the only probe in which the worker can be stuck. */
static size_t in_hand(const struct probe_job *job)
{
    if (job->marked < job->count)
        return job->marked;
    return job->answered < job->count ? job->answered : job->count - 1;
}

static void stop_wanting(struct probe_job *job, struct job_probe *probe)
{
    job->wanted -= probe->watch != NULL;
    probe->watch = NULL;
}

static void release(struct probe_job *job, struct job_probe *probe, size_t batch_max)
{
    void *owner = probe->owner;
    stop_wanting(job, probe);
    probe->owner = NULL;
    if (owner)
        job->config.handlers->released(owner, batch_max);
}

static void narrow(struct probe_job *job, size_t kept, size_t batch_max)
{
    job->is_narrowed = true;
    for (size_t i = 0; i < job->count; i++) {
        if (i != kept)
            release(job, &job->probes[i], batch_max);
    }
}

static size_t part_size(const struct probe_job *job)
{
    return job->wanted / CUT_PARTS + 1;
}

static void warn_of_gap(const struct probe_job *job, void *owner, const json_t *report)
{
    const char *gap = json_get_text(report, "gap");
    if (gap)
        job->config.handlers->gap(owner, gap);
}

static void take_common_marks(struct probe_job *job, json_t *report, bool has_own)
{
    struct mark_set *marks = mark_set_new(job->config.watcher, json_object_get(report, "marks"));
    for (size_t i = 0; i < job->count; i++) {
        const struct job_probe *probe = &job->probes[i];
        if (!probe->watch)
            continue;
        watch_set_common(probe->watch, marks);
        if (!has_own)
            watch_set(probe->watch, NULL, 0);
        warn_of_gap(job, probe->owner, report);
    }
    mark_set_release(marks);
    job->has_common = true;
    job->marked = has_own ? 0 : job->count;
}

static void take_own_marks(struct probe_job *job, json_t *report)
{
    const struct job_probe *probe = &job->probes[job->marked];
    job->marked = job->has_common ? job->marked + 1 : job->count;
    if (!probe->watch || json_is_null(json_object_get(report, "marks")))
        return;
    if (!job->has_common)
        watch_set_common(probe->watch, NULL);
    watch_set(probe->watch, json_object_get(report, "marks"), json_get_int(report, "stamp", 0));
    warn_of_gap(job, probe->owner, report);
}

static void take_marks(struct probe_job *job, json_t *message)
{
    json_t *common = json_object_get(message, "common");
    if (common)
        take_common_marks(job, common, json_get_flag(message, "each"));
    else
        take_own_marks(job, message);
    if (job->marked == job->count)
        worker_proceed(job->worker);
}

static void take_answer(struct probe_job *job, json_t *answer)
{
    struct job_probe *probe = &job->probes[job->answered++];
    if (!probe->watch)
        return;
    if (json_get_flag(answer, "moved"))
        watch_trigger(probe->watch);
    stop_wanting(job, probe);
    job->config.handlers->answered(probe->owner, answer, job->is_overdue);
}

static void on_worker_said(void *context, json_t *message)
{
    struct probe_job *job = context;
    bool is_common = json_object_get(message, "common");
    /* A worker of an earlier release, or one that cannot begin, speaks only of the first probe. */
    if (!is_common && !job->has_common && !job->is_narrowed)
        narrow(job, 0, 1);

    if (!is_common && !json_object_get(message, "marks")) {
        if (job->answered < job->count)
            take_answer(job, message);
    } else if (job->marked < job->count) {
        take_marks(job, message);
    }
}

static void on_slice_over(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct probe_job *job = context;
    if (job->batching == BATCH_CUT && job->count > 1 && !job->is_narrowed) {
        worker_cut_off(job->worker);
        const struct job_probe *kept = &job->probes[in_hand(job)];
        if (kept->watch)
            job->config.handlers->slow(kept->owner);
        narrow(job, in_hand(job), part_size(job));
    }
    job->is_overdue = true;
    if (job->wanted == 0 && job->answered < job->count)
        worker_stop(job->worker);
    job->config.handlers->overdue(job->config.context);
}

/* Only a probe that has had a worker to itself is blamed for that worker's end. */
static void on_worker_ended(void *context, const char *how)
{
    struct probe_job *job = context;
    if (job->count == 1 && job->wanted > 0) {
        json_t *answer = json_pack("{so}", "error",
                                   json_sprintf("the agent's worker %s before it answered", how));
        job->answered = 0;
        take_answer(job, answer);
        json_decref(answer);
    }
    if (!job->is_narrowed)
        narrow(job, in_hand(job), part_size(job));
    for (size_t i = 0; i < job->count; i++)
        release(job, &job->probes[i], 1);
    job->config.handlers->ended(job->config.context);
}

/* The probe's members, and the end of their object. */
static void write_probe(struct buf *out, const struct job_probe *probe, int64_t now_ms)
{
    int64_t margin_ms = min_ms(WORKER_MARGIN_MS, (probe->deadline_ms - now_ms) / 10);
    buf_printf(out, "\"input\":%s,\"deadline_ms\":%" PRId64, probe->input,
               probe->deadline_ms - margin_ms);
    int64_t stamp = watch_stamp(probe->watch);
    if (stamp)
        buf_printf(out, ",\"stamp\":%" PRId64, stamp);
    buf_add_char(out, '}');
}

/* As text, since a tree of hundreds of inputs would take ten times the heap. */
static void write_request(struct buf *out, const struct probe_job *job, int64_t now_ms)
{
    json_write(out, job->config.request);
    buf_truncate(out, out->length - 1);
    if (job->batching != BATCH_NEVER) {
        buf_add_text(out, ",\"more\":[");
        for (size_t i = 1; i < job->count; i++) {
            buf_add_text(out, i > 1 ? ",{" : "{");
            write_probe(out, &job->probes[i], now_ms);
        }
        buf_add_char(out, ']');
    }
    buf_add_char(out, ',');
    write_probe(out, &job->probes[0], now_ms);
}

static void start_slice(struct probe_job *job, int64_t now_ms)
{
    int64_t slice_ms = SLICE_MS;
    for (size_t i = 0; i < job->count; i++)
        slice_ms = min_ms(slice_ms, (job->probes[i].deadline_ms - now_ms) / SLICES_PER_DEADLINE);
    job->slice_ms = slice_ms;
    struct timeval slice = clock_timeval(slice_ms);
    job->slice = evtimer_new(job->config.loop, on_slice_over, job);
    evtimer_add(job->slice, &slice);
}

struct probe_job *probe_job_start(const struct probe_job_config *config,
                                  const struct job_probe *probes, size_t count, struct error *err)
{
    struct probe_job *job = xcalloc(1, sizeof(*job) + count * sizeof(*probes));
    job->config = *config;
    job->batching = batching_of(json_get_text(config->request, "kind"));
    job->count = job->wanted = count;
    memcpy(job->probes, probes, count * sizeof(*probes));

    const struct worker_config worker = {
        .loop = config->loop,
        .program = config->program,
        .inotify = watcher_descriptor(config->watcher),
        .says_much = count > 1,
        .said = on_worker_said,
        .ended = on_worker_ended,
        .context = job,
    };
    int64_t now_ms = clock_mono_ms();
    struct buf request = {0};
    write_request(&request, job, now_ms);
    job->worker = worker_start(&worker, &request, err);
    buf_fini(&request);
    if (!job->worker) {
        free(job);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        watch_drop_signal(probes[i].watch);
    start_slice(job, now_ms);
    return job;
}

void probe_job_withdraw(struct probe_job *job, const void *owner)
{
    for (size_t i = 0; i < job->count; i++) {
        if (job->probes[i].owner == owner)
            stop_wanting(job, &job->probes[i]);
    }
    /* A batch is cut before it is stopped, or all of its checks would wait for one stuck probe. */
    if (job->wanted == 0)
        event_active(job->slice, EV_TIMEOUT, 0);
}

bool probe_job_is_brisk(const struct probe_job *job, int64_t timeout_ms)
{
    return !job->is_overdue && job->slice_ms <= timeout_ms / SLICES_PER_DEADLINE;
}

bool probe_job_owes_marks(const struct probe_job *job)
{
    return job->wanted > 0 && job->marked < job->count;
}

void probe_job_free(struct probe_job *job)
{
    worker_free(job->worker);
    event_free(job->slice);
    free(job);
}
