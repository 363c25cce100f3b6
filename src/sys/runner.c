#include "sys/runner.h"

#include <signal.h>

#include "base/log.h"

static void on_signal(evutil_socket_t number, short what, void *loop)
{
    (void)what;
    log_info("stopping on %s", number == SIGINT ? "SIGINT" : "SIGTERM");
    event_base_loopbreak(loop);
}

struct event_base *runner_new_loop(void)
{
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    return loop;
}

int runner_init(struct runner *runner, struct error *err)
{
    *runner = (struct runner){.loop = runner_new_loop()};
    if (!runner->loop)
        return error_set(err, "cannot make an event loop");
    signal(SIGPIPE, SIG_IGN);
    runner->terminate = evsignal_new(runner->loop, SIGTERM, on_signal, runner->loop);
    runner->interrupt = evsignal_new(runner->loop, SIGINT, on_signal, runner->loop);
    evsignal_add(runner->terminate, NULL);
    evsignal_add(runner->interrupt, NULL);
    return 0;
}

int runner_run(struct runner *runner, struct error *err)
{
    if (event_base_dispatch(runner->loop) < 0)
        return error_set(err, "the event loop failed");
    if (runner->failed)
        *err = runner->failure;
    return runner->failed ? -1 : 0;
}

void runner_fail(struct runner *runner, const struct error *why)
{
    runner->failed = true;
    runner->failure = *why;
    event_base_loopbreak(runner->loop);
}

void runner_fini(struct runner *runner)
{
    if (!runner->loop)
        return;
    event_free(runner->terminate);
    event_free(runner->interrupt);
    event_base_free(runner->loop);
}
