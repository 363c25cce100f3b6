#include "controller/outbound/recovery_commands.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "sys/clock.h"
#include "sys/pool.h"
#include "sys/process.h"

/* The core starts no more than this many in the time that one may take. */
#define RUNNING_MAX (RECOVERIES_PER_MINUTE_MAX * RECOVERY_TIMEOUT_MS / MINUTE_MS)
#define WAITING_MAX RUNNING_MAX
#define LOOK_EVERY_MS 50

struct recoveries {
    struct event_base *loop;
    struct core *core;
    struct pool *pool; /* Made for the first command. */
    size_t attempts;   /* With the pool. */
    atomic_bool stopping;
};

struct attempt {
    struct job job;
    struct recoveries *recoveries;
    char *entity;
    json_t *body;
    bool failed;
    struct error why;
};

static int await_end(struct process *process, const atomic_bool *stopping, struct error *err)
{
    int64_t deadline_ms = clock_mono_ms() + RECOVERY_TIMEOUT_MS;
    while (!process_reap(process, false)) {
        if (*stopping || clock_mono_ms() >= deadline_ms) {
            process_kill(process);
            process_reap(process, true);
            if (*stopping)
                return error_set(err, "it was killed because the controller stopped");
            return error_set(err, "it was killed after %s",
                             duration_text(RECOVERY_TIMEOUT_MS).text);
        }
        poll(NULL, 0, LOOK_EVERY_MS);
    }
    if (process->ending == PROCESS_EXITED && process->code == 0)
        return 0;
    return error_set(err, "it %s", process_ending_text(process->ending, process->code).text);
}

static void run(struct job *job)
{
    struct attempt *attempt = CONTAINER_OF(job, struct attempt, job);
    const json_t *words = json_object_get(attempt->body, "argv");
    const char **argv = xcalloc(json_array_size(words) + 1, sizeof(*argv));
    for (size_t i = 0; i < json_array_size(words); i++)
        argv[i] = json_string_value(json_array_get(words, i));
    char *subcloud = xasprintf("MUSTER_SUBCLOUD=%s", json_get_text(attempt->body, "subcloud"));
    char *host = xasprintf("MUSTER_HOST=%s", json_get_text(attempt->body, "host"));

    const struct process_spec spec = {.argv = argv,
                                      .variables = (const char *[]){subcloud, host, NULL}};
    const int nowhere[] = {-1, -1, -1};
    struct process process;
    attempt->failed =
        process_start(&spec, nowhere, ARRAY_LEN(nowhere), &process, &attempt->why) < 0 ||
        await_end(&process, &attempt->recoveries->stopping, &attempt->why) < 0;
    free(host);
    free(subcloud);
    free(argv);
}

static void finish(struct job *job)
{
    struct attempt *attempt = CONTAINER_OF(job, struct attempt, job);
    recovery_finished(attempt->recoveries->core, attempt->entity,
                      attempt->failed ? attempt->why.text : NULL, clock_now());
    attempt->recoveries->attempts--;
    json_decref(attempt->body);
    free(attempt->entity);
    free(attempt);
}

static int make_room(struct recoveries *recoveries, struct error *err)
{
    if (recoveries->stopping)
        return error_set(err, "the controller is stopping");
    if (recoveries->attempts >= RUNNING_MAX + WAITING_MAX)
        return error_set(err, "too many earlier ones are stuck");
    if (!recoveries->pool)
        recoveries->pool = pool_new(recoveries->loop, RUNNING_MAX, err);
    return recoveries->pool ? 0 : -1;
}

void recoveries_act(struct recoveries *recoveries, const struct action *action)
{
    struct error why;
    if (make_room(recoveries, &why) < 0) {
        recovery_finished(recoveries->core, action->name, why.text, clock_now());
        return;
    }
    struct attempt *attempt = NEW(struct attempt);
    attempt->job = (struct job){.work = run, .done = finish};
    attempt->recoveries = recoveries;
    attempt->entity = xstrdup(action->name);
    attempt->body = json_deep_copy(action->body); /* The thread shares nothing with the core. */
    recoveries->attempts++;
    pool_submit(recoveries->pool, &attempt->job);
}

struct recoveries *recoveries_new(struct event_base *loop, struct core *core)
{
    struct recoveries *recoveries = NEW(struct recoveries);
    recoveries->loop = loop;
    recoveries->core = core;
    return recoveries;
}

void recoveries_stop(struct recoveries *recoveries)
{
    if (!recoveries)
        return;
    recoveries->stopping = true;
    pool_free(recoveries->pool);
    recoveries->pool = NULL;
}

void recoveries_free(struct recoveries *recoveries)
{
    free(recoveries);
}
