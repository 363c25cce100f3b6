#include "controller/outbound/probe_scheduler.h"

#include <assert.h>
#include <stdlib.h>
#include <uthash.h>

#include "base/log.h"
#include "core/outbound.h"
#include "probes/net/probe_run.h"
#include "probes/table.h"
#include "pure/probe_quota.h"
#include "starlingx/stx.h"
#include "sys/clock.h"

/* When a probe finds no descriptor or memory, probes pause for this long. It is then run again, and
 * its target is not blamed. */
#define SHORTAGE_PAUSE_MS SECOND_MS

#define STALL_MS SECOND_MS /* A deadline that we notice this late was missed by us. */

/* A probe, a poll or a fix. There is at most one task for each audit, and one poll and one fix for
 * each subcloud, which bounds the queues. */
struct probe_task {
    char *key;              /* SUBCLOUD/CHECK; SUBCLOUD for a poll; SUBCLOUD/ for a fix. */
    char *subcloud, *check; /* A poll and a fix have no check. */
    char *kind;
    const struct network_probe *probe; /* NULL if it goes through the subcloud's own API. */
    struct stx_fix *fix; /* NULL unless it is a fix, which is queued anew for each round. */
    struct event *next_round;
    unsigned files;
    json_t *input;
    uint64_t request;
    int64_t timeout_ms;
    enum last_try last_try;

    struct probe_scheduler *scheduler;
    struct list link;      /* In its queue's `waiting` or `running`. */
    struct probe_run *run; /* While it runs. */
    int64_t started_ms;
    bool rerun; /* It has been run again once, for a stall of ours. */
    UT_hash_handle hh;
};

/* The tasks whose targets' last tries went alike. Each queue has its own threads too, so that names
 * which hang in DNS delay no other queue. */
struct probe_queue {
    struct list waiting, running; /* Oldest first. */
    struct event *wake;
    int64_t batch_ends_ms;
    size_t batch_size;
    struct network *network;
};

struct probe_scheduler {
    struct core *core;
    struct event_base *loop;
    struct stx *stx;
    struct root root;
    struct probe_quota quota;
    struct probe_queue queues[LAST_TRY_COUNT];
    struct probe_task *tasks;
    struct event *turn;
    bool warned_of_limit, stopped;
    struct log_limit shortage_log;
};

static void take_turn_in(struct probe_scheduler *scheduler, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    if (delay_ms > 0 || !evtimer_pending(scheduler->turn, NULL))
        evtimer_add(scheduler->turn, &delay);
}

static void give_files_back(struct probe_task *task)
{
    task->run = NULL;
    task->scheduler->quota.in_use[task->last_try] -= task->files;
}

static void task_free(struct probe_task *task)
{
    if (task->run) {
        probe_run_cancel(task->run);
        give_files_back(task);
    }
    HASH_DEL(task->scheduler->tasks, task);
    list_remove(&task->link);
    if (task->next_round)
        event_free(task->next_round);
    stx_fix_free(task->fix);
    json_decref(task->input);
    free(task->key);
    free(task->subcloud);
    free(task->check);
    free(task->kind);
    free(task);
}

/* Returns whether the core still wants the answer. */
static bool tell_core(const struct probe_task *task, enum probe_stage stage)
{
    struct core *core = task->scheduler->core;
    if (task->fix)
        return true;
    if (!task->check)
        return poll_reached_stage(core, task->subcloud, task->request, stage, clock_now());
    return outbound_probe_reached_stage(core, task->subcloud, task->check, task->request, stage,
                                        clock_now());
}

static void enqueue(struct probe_task *task)
{
    tell_core(task, PROBE_QUEUED);
    list_append(&task->scheduler->queues[task->last_try].waiting, &task->link);
}

static bool is_our_fault(struct probe_task *task, const struct probe_run_outcome *outcome)
{
    struct probe_scheduler *scheduler = task->scheduler;
    int64_t now_ms = clock_mono_ms();
    if (outcome->facts)
        return false;
    if (error_is_shortage(&outcome->err)) {
        log_limited(&scheduler->shortage_log, now_ms, "probes wait, for this machine is short: %s",
                    outcome->err.text);
        take_turn_in(scheduler, SHORTAGE_PAUSE_MS);
        return true;
    }
    bool stalled = now_ms > task->started_ms + task->timeout_ms + STALL_MS && !task->rerun;
    task->rerun |= stalled;
    return stalled;
}

static void start_next_round(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct probe_task *task = argument;
    enqueue(task);
    take_turn_in(task->scheduler, 0);
}

static void round_ended(struct probe_task *task, const struct probe_run_outcome *outcome)
{
    struct fix_result result;
    int64_t pause_ms = stx_fix_end_round(task->fix, outcome, &result);
    if (pause_ms == NEVER) {
        polled_fix_result(task->scheduler->core, task->subcloud, &result, clock_now());
        task_free(task);
        return;
    }
    char *news = stx_fix_progress(task->fix);
    polled_fix_progress(task->scheduler->core, task->subcloud, stx_fix_id(task->fix), news);
    free(news);
    struct timeval pause = clock_timeval(pause_ms);
    list_remove(&task->link);
    evtimer_add(task->next_round, &pause);
}

static void task_ended(void *context, const struct probe_run_outcome *outcome)
{
    struct probe_task *task = context;
    struct probe_scheduler *scheduler = task->scheduler;
    give_files_back(task);
    take_turn_in(scheduler, 0);
    if (task->fix) {
        round_ended(task, outcome);
        return;
    }
    if (is_our_fault(task, outcome)) {
        enqueue(task);
        return;
    }
    const struct probe_result result = {.check = task->check,
                                        .request = task->request,
                                        .facts = outcome->facts,
                                        .error_class = outcome->error_class,
                                        .error = outcome->facts ? NULL : outcome->err.text};
    (task->check ? outbound_probe_result : poll_answered)(scheduler->core, task->subcloud, &result,
                                                          clock_now());
    task_free(task);
}

static struct probe_run *start_run(struct probe_task *task, struct network *network)
{
    if (task->probe)
        return probe_run_start(network, task->probe, task->input, task->timeout_ms, task_ended,
                               task);
    const struct stx_caller through_api = {.stx = task->scheduler->stx,
                                           .network = network,
                                           .subcloud = task->subcloud,
                                           .done = task_ended,
                                           .context = task};
    return task->fix ? stx_fix_start_round(&through_api, task->fix)
                     : stx_start_probe(&through_api, task->kind, task->input, task->timeout_ms);
}

static void task_start(struct probe_task *task)
{
    struct probe_scheduler *scheduler = task->scheduler;
    struct probe_queue *queue = &scheduler->queues[task->last_try];
    list_append(&queue->running, &task->link);
    if (!tell_core(task, PROBE_STARTED)) {
        task_free(task);
        return;
    }
    scheduler->quota.in_use[task->last_try] += task->files;
    task->started_ms = clock_mono_ms();
    task->run = start_run(task, queue->network);
}

static void warn_of_limit(struct probe_scheduler *scheduler)
{
    if (!scheduler->warned_of_limit)
        log_warn("probes are queued, as the open-file limit leaves them only %s; raise it "
                 "(LimitNOFILE, ulimit -n) to run more at once",
                 count_of(scheduler->quota.capacity, "file").text);
    scheduler->warned_of_limit = true;
}

static void wake_at(struct probe_queue *queue, int64_t then_ms)
{
    struct timeval delay = clock_timeval(then_ms - clock_mono_ms());
    if (then_ms != NEVER)
        evtimer_add(queue->wake, &delay);
}

/* Stop the queue's oldest probe if it has run for too long, and return whether so. If it has not
 * yet, the queue is woken when it has. */
static bool make_way(struct probe_queue *queue)
{
    if (list_is_empty(&queue->running))
        return false;
    struct probe_task *oldest = CONTAINER_OF(queue->running.next, struct probe_task, link);
    int64_t yields_at_ms = probe_quota_yields_at_ms(oldest->last_try, oldest->started_ms);
    if (yields_at_ms > clock_mono_ms()) {
        wake_at(queue, yields_at_ms);
        return false;
    }
    probe_run_cancel(oldest->run);
    give_files_back(oldest);
    oldest->last_try = LAST_TRY_FAILED;
    enqueue(oldest);
    return true;
}

/* Starts at most one batch; then the loop sees to everything else. */
static void serve_queue(struct probe_scheduler *scheduler, enum last_try last_try)
{
    struct probe_queue *queue = &scheduler->queues[last_try];
    int64_t now_ms = clock_mono_ms();
    if (now_ms >= queue->batch_ends_ms) {
        queue->batch_ends_ms = now_ms + probe_quota_batch_gap_ms(last_try);
        queue->batch_size = 0;
    }
    for (; !list_is_empty(&queue->waiting); queue->batch_size++) {
        struct probe_task *task = CONTAINER_OF(queue->waiting.next, struct probe_task, link);
        if (queue->batch_size == PROBE_QUOTA_BATCH_MAX) {
            wake_at(queue, queue->batch_ends_ms);
            return;
        }
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): task_start() takes a task off this list. */
        while (!probe_quota_allows(&scheduler->quota, last_try, task->files)) {
            warn_of_limit(scheduler);
            if (!make_way(queue))
                return;
        }
        task_start(task);
    }
}

static void take_turn(evutil_socket_t fd, short what, void *scheduler)
{
    (void)fd, (void)what;
    for (enum last_try last_try = 0; last_try < LAST_TRY_COUNT; last_try++)
        serve_queue(scheduler, last_try);
}

/* Takes over `key`. The task replaces an older one with the same key. */
static struct probe_task *add_task(struct probe_scheduler *scheduler, const char *subcloud,
                                   char *key)
{
    struct probe_task *task = NEW(struct probe_task), *older;
    *task = (struct probe_task){.key = key, .subcloud = xstrdup(subcloud), .scheduler = scheduler};
    HASH_FIND_STR(scheduler->tasks, key, older);
    if (older)
        task_free(older);
    HASH_ADD_STR(scheduler->tasks, key, task);
    return task;
}

static struct probe_task *add_poll(struct probe_scheduler *scheduler, const struct action *action)
{
    const char *subcloud = action->poll.subcloud;
    struct probe_task *task = add_task(scheduler, subcloud, xstrdup(subcloud));
    task->input = json_object();
    task->request = action->poll.request;
    task->timeout_ms = action->poll.timeout_ms;
    task->last_try = action->poll.last_try;
    task->files = STX_RUN_FILES;
    return task;
}

static struct probe_task *add_probe(struct probe_scheduler *scheduler, const struct action *action)
{
    const char *subcloud = action->outbound_probe.subcloud;
    const struct probe_order *order = &action->outbound_probe.probe;
    struct probe_task *task =
        add_task(scheduler, subcloud, xasprintf("%s/%s", subcloud, order->check));
    task->check = xstrdup(order->check);
    task->kind = xstrdup(order->kind);
    task->input = json_copy(order->input);
    task->request = order->request;
    task->timeout_ms = order->timeout_ms;
    task->last_try = action->outbound_probe.last_try;
    task->files = STX_RUN_FILES;
    if (action->outbound_probe.through_api)
        return task;
    const struct probe *probe = probe_find(order->kind);
    assert(probe && probe->network); /* Or its kind would not have CHECK_ON_CONTROLLER. */
    task->probe = probe->network;
    task->files = task->probe->files;
    return task;
}

static char *fix_key(const char *subcloud)
{
    return xasprintf("%s/", subcloud);
}

/* A fix that is under way knows more than a new one would, such as which strategy is its own.
 * Returns false if this fix is not under way. */
static bool tell_running_fix(struct probe_scheduler *scheduler, const char *subcloud,
                             const char *id, bool aborted)
{
    struct probe_task *task;
    char *key = fix_key(subcloud);
    HASH_FIND_STR(scheduler->tasks, key, task);
    free(key);
    if (!task || !stx_fix_update(task->fix, id, aborted))
        return false;
    if (evtimer_pending(task->next_round, NULL))
        evtimer_add(task->next_round, &(struct timeval){0});
    return true;
}

/* NULL if the fix has a task already. */
static struct probe_task *add_fix(struct probe_scheduler *scheduler,
                                  const struct polled_fix_order *order)
{
    if (order->resumed && tell_running_fix(scheduler, order->subcloud, order->id, order->aborted))
        return NULL;
    struct probe_task *task = add_task(scheduler, order->subcloud, fix_key(order->subcloud));
    task->fix = stx_fix_new(order);
    task->next_round = evtimer_new(scheduler->loop, start_next_round, task);
    task->files = STX_RUN_FILES + 1;
    task->last_try = LAST_TRY_FAILED; /* It may hang, and must never be made to give way. */
    return task;
}

void probe_scheduler_act(struct probe_scheduler *scheduler, const struct action *action)
{
    if (scheduler->stopped)
        return;
    struct probe_task *task = NULL;
    if (action->type == ACTION_POLL)
        task = add_poll(scheduler, action);
    else if (action->type == ACTION_OUTBOUND_PROBE)
        task = add_probe(scheduler, action);
    else if (action->type == ACTION_POLLED_FIX)
        task = add_fix(scheduler, &action->polled_fix);
    else
        tell_running_fix(scheduler, action->polled_abort.subcloud, action->polled_abort.id, true);
    if (!task)
        return;
    enqueue(task);
    take_turn_in(scheduler, 0);
}

struct probe_scheduler *probe_scheduler_new(struct event_base *loop, struct core *core,
                                            struct file_store *store, size_t files_max,
                                            struct error *err)
{
    struct root root;
    if (root_init(&root, "/", err) < 0)
        return NULL;
    struct probe_scheduler *scheduler = NEW(struct probe_scheduler);
    *scheduler = (struct probe_scheduler){
        .core = core,
        .loop = loop,
        .stx = stx_new(loop, core, store, err),
        .root = root,
        .quota.capacity =
            files_max > PROBE_QUOTA_CAPACITY_MIN ? files_max : PROBE_QUOTA_CAPACITY_MIN,
        .turn = evtimer_new(loop, take_turn, scheduler),
    };
    for (size_t i = 0; i < LAST_TRY_COUNT; i++) {
        struct probe_queue *queue = &scheduler->queues[i];
        list_init(&queue->waiting);
        list_init(&queue->running);
        queue->wake = evtimer_new(loop, take_turn, scheduler);
        queue->network = network_new(loop, &scheduler->root, err);
        if (!queue->network || !scheduler->stx) {
            probe_scheduler_free(scheduler);
            return NULL;
        }
    }
    return scheduler;
}

void probe_scheduler_stop(struct probe_scheduler *scheduler)
{
    if (!scheduler)
        return;
    scheduler->stopped = true;
    struct probe_task *task, *next;
    HASH_ITER(hh, scheduler->tasks, task, next) {
        task_free(task);
    }
}

void probe_scheduler_free(struct probe_scheduler *scheduler)
{
    if (!scheduler)
        return;
    probe_scheduler_stop(scheduler);
    for (size_t i = 0; i < LAST_TRY_COUNT && scheduler->queues[i].wake; i++) {
        event_free(scheduler->queues[i].wake);
        network_free(scheduler->queues[i].network);
    }
    stx_free(scheduler->stx);
    event_free(scheduler->turn);
    root_fini(&scheduler->root);
    free(scheduler);
}
