/* One worker and the probes that it runs, which are of one kind. It sets their watches and passes
 * on their answers. When one of them hangs, is slow or crashes, it hands the others back. */
#ifndef AGENT_PROBE_JOB_H
#define AGENT_PROBE_JOB_H
#include "agent/watch.h"

/* Bounds on a batch, so that making its request holds up the loop for only a few milliseconds. No
 * further probe joins once the inputs have this many bytes. */
#define BATCH_PROBES_MAX 1024
#define BATCH_INPUT_BYTES_MAX (256 << 10)

struct job_probe {
    void *owner; /* For the callbacks, which may be made until it is released. */
    struct check_watch *watch;
    const char *input; /* JSON. Borrowed until the job has started. */
    int64_t deadline_ms;
};

/* All are called from the loop, and may call probe_job_withdraw(). */
struct probe_job_handlers {
    /* The probe's watch has a gap. */
    void (*gap)(void *owner, const char *why);
    /* The probe was in hand when the job's time ran out. It goes on. */
    void (*slow)(void *owner);
    /* `answer` is as in probes/worker_protocol.h. */
    void (*answered)(void *owner, json_t *answer, bool was_slow);
    /* The worker can no longer be stuck in this probe. If that has had no answer, it is to be run
     * again, in a batch of at most `batch_max`. */
    void (*released)(void *owner, size_t batch_max);

    /* The job no longer counts as brisk. */
    void (*overdue)(void *context);
    /* The last call, once all are released. It must probe_job_free(). */
    void (*ended)(void *context);
};

struct probe_job_config {
    struct event_base *loop;
    struct watcher *watcher;
    const char *program;
    json_t *request; /* All but the probes' own members. Borrowed until the job has started. */
    const struct probe_job_handlers *handlers;
    void *context;
};

/* How many probes of this kind one job can take. */
size_t probe_job_batch_max(const char *kind);

struct probe_job *probe_job_start(const struct probe_job_config *config,
                                  const struct job_probe *probes, size_t count, struct error *err);

/* Want no answer to this probe, and leave its watch alone. Its release may take any time. */
void probe_job_withdraw(struct probe_job *job, const void *owner);

/* Whether it began so recently that its end is worth waiting for, to a probe with this timeout. */
bool probe_job_is_brisk(const struct probe_job *job, int64_t timeout_ms);

/* Whether its worker may have added watches of which it has yet to tell. */
bool probe_job_owes_marks(const struct probe_job *job);

void probe_job_free(struct probe_job *job); /* Kills the worker if need be, and calls nothing. */
#endif
