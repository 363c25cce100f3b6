#include "controller/outbound/recovery_commands.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/outbound.h"
#include "sys/clock.h"
#include "sys/pool.h"
#include "sys/process.h"

/* The core starts no more than RUNNING_MAX commands in the time that one may take. Only commands
 * that cannot be killed make others wait; beyond WAITING_MAX, a command fails at once. */
#define RUNNING_MAX (RECOVERIES_PER_MINUTE_MAX * RECOVERY_TIMEOUT_MS / MINUTE_MS)
#define WAITING_MAX RUNNING_MAX
#define LOOK_EVERY_MS 50

struct recovery_commands {
    struct event_base *loop;
    struct core *core;
    struct pool *pool; /* Made for the first command. */
    size_t attempts;   /* Those that are running or waiting. */
    atomic_bool stopping;
};

struct recovery_run {
    struct job job;
    struct recovery_commands *commands;
    char *entity, *subcloud, *host;
    json_t *argv;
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
    struct recovery_run *attempt = CONTAINER_OF(job, struct recovery_run, job);
    const json_t *words = attempt->argv;
    const char **argv = xcalloc(json_array_size(words) + 1, sizeof(*argv));
    for (size_t i = 0; i < json_array_size(words); i++)
        argv[i] = json_string_value(json_array_get(words, i));
    char *subcloud = xasprintf("MUSTER_SUBCLOUD=%s", attempt->subcloud);
    char *host = xasprintf("MUSTER_HOST=%s", attempt->host);

    const struct process_spec spec = {.argv = argv,
                                      .variables = (const char *[]){subcloud, host, NULL}};
    const int nowhere[] = {-1, -1, -1};
    struct process process;
    attempt->failed =
        process_start(&spec, nowhere, ARRAY_LEN(nowhere), &process, &attempt->why) < 0 ||
        await_end(&process, &attempt->commands->stopping, &attempt->why) < 0;
    free(host);
    free(subcloud);
    free(argv);
}

static void finish(struct job *job)
{
    struct recovery_run *attempt = CONTAINER_OF(job, struct recovery_run, job);
    recovery_finished(attempt->commands->core, attempt->entity,
                      attempt->failed ? attempt->why.text : NULL, clock_now());
    attempt->commands->attempts--;
    json_decref(attempt->argv);
    free(attempt->host);
    free(attempt->subcloud);
    free(attempt->entity);
    free(attempt);
}

static int make_room(struct recovery_commands *commands, struct error *err)
{
    if (commands->stopping)
        return error_set(err, "the controller is stopping");
    if (commands->attempts >= RUNNING_MAX + WAITING_MAX)
        return error_set(err, "too many earlier ones are stuck");
    if (!commands->pool)
        commands->pool = pool_new(commands->loop, RUNNING_MAX, err);
    return commands->pool ? 0 : -1;
}

void recovery_commands_act(struct recovery_commands *commands, const struct action *action)
{
    struct error why;
    if (make_room(commands, &why) < 0) {
        recovery_finished(commands->core, action->recover.entity, why.text, clock_now());
        return;
    }
    struct recovery_run *attempt = NEW(struct recovery_run);
    attempt->job = (struct job){.work = run, .done = finish};
    attempt->commands = commands;
    attempt->entity = xstrdup(action->recover.entity);
    attempt->subcloud = xstrdup(action->recover.subcloud);
    attempt->host = xstrdup(action->recover.host);
    attempt->argv =
        json_deep_copy(action->recover.argv); /* The thread shares nothing with the core. */
    commands->attempts++;
    pool_submit(commands->pool, &attempt->job);
}

struct recovery_commands *recovery_commands_new(struct event_base *loop, struct core *core)
{
    struct recovery_commands *commands = NEW(struct recovery_commands);
    commands->loop = loop;
    commands->core = core;
    return commands;
}

void recovery_commands_stop(struct recovery_commands *commands)
{
    if (commands)
        commands->stopping = true;
}

void recovery_commands_drain(struct recovery_commands *commands)
{
    if (!commands)
        return;
    pool_free(commands->pool);
    commands->pool = NULL;
}

void recovery_commands_free(struct recovery_commands *commands)
{
    free(commands);
}
