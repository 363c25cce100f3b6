#include "controller/controller.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "controller/admin.h"
#include "controller/deliveries.h"
#include "controller/loop_lag.h"
#include "controller/recoveries.h"
#include "controller/services.h"
#include "controller/storage.h"
#include "sys/clock.h"
#include "sys/runner.h"
#include "sys/zone.h"

#define STOP_SECONDS_MAX 30
#define SLEEP_MS_MAX MINUTE_MS

static const int stop_signals[] = {SIGTERM, SIGINT};

struct controller {
    struct event_base *loop;
    struct event *core_due;
    struct event *signals[ARRAY_LEN(stop_signals)];
    bool started;
    bool told_to_stop;

    struct data_folder *folder;
    struct zones *zones;
    struct core *core;
    struct storage *storage;
    struct authority *authority;
    struct services *services;
    struct deliveries *deliveries;
    struct recoveries *recoveries;
    struct loop_lag *loop_lag;
    struct vitals vitals;
    struct admin_reset admin_reset;
};

static void carry_out(struct controller *controller, const struct action *action)
{
    switch (action->type) {
    case ACTION_CONFIGURE:
    case ACTION_PROBE:
    case ACTION_FORGET:
    case ACTION_FIX:
    case ACTION_ASK_FIX:
    case ACTION_CLOSE:
    case ACTION_POLL:
        services_act(controller->services, action);
        break;
    case ACTION_COMMIT:
    case ACTION_READ_REVISION:
        storage_act(controller->storage, action);
        break;
    case ACTION_LOG:
        (action->warning ? log_warn : log_info)("%s", action->text);
        break;
    case ACTION_ALARM:
        deliveries_act(controller->deliveries, action);
        break;
    case ACTION_RECOVER:
        recoveries_act(controller->recoveries, action);
        break;
    }
}

/* Returns when the core next wants to run. */
static int64_t run_core(struct controller *controller)
{
    services_read_pulses(controller->services);
    struct instant now = clock_now();
    int64_t due_ms = core_run(controller->core, now);
    for (struct action action; core_next_action(controller->core, &action);) {
        carry_out(controller, &action);
        action_fini(&action);
        due_ms = now.mono_ms; /* Acting may have told the core something, such as a closed link. */
    }
    services_notice_events(controller->services);
    return due_ms;
}

/* Input is polled between any two runs of the core, however busy that is. */
static void run_until(struct controller *controller, bool (*is_over)(const struct controller *))
{
    for (;;) {
        int64_t due_ms = run_core(controller);
        if (is_over(controller))
            return;
        int64_t now_ms = clock_mono_ms();
        struct timeval sleep = clock_timeval(min_ms(due_ms, now_ms + SLEEP_MS_MAX) - now_ms);
        evtimer_add(controller->core_due, &sleep);
        event_base_loop(controller->loop, EVLOOP_ONCE);
    }
}

static bool is_told_to_stop(const struct controller *controller)
{
    return controller->told_to_stop;
}

static bool is_ready_or_told_to_stop(const struct controller *controller)
{
    return core_is_ready(controller->core) || controller->told_to_stop;
}

static bool is_admin_reset(const struct controller *controller)
{
    return controller->admin_reset.finished;
}

static bool is_stopped(const struct controller *controller)
{
    return core_is_stopped(controller->core) && deliveries_are_stopped(controller->deliveries);
}

static void wake(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what, (void)argument;
}

static void note_stop_signal(evutil_socket_t number, short what, void *argument)
{
    (void)number, (void)what;
    struct controller *controller = argument;
    controller->told_to_stop = true;
}

static int open_loop(struct controller *controller, struct error *err)
{
    controller->loop = runner_new_loop();
    if (!controller->loop)
        return error_set(err, "cannot make the event loop");
    controller->core_due = evtimer_new(controller->loop, wake, NULL);
    for (size_t i = 0; i < ARRAY_LEN(stop_signals); i++) {
        controller->signals[i] =
            evsignal_new(controller->loop, stop_signals[i], note_stop_signal, controller);
        evsignal_add(controller->signals[i], NULL);
    }
    return 0;
}

static void close_loop(struct controller *controller)
{
    if (!controller->loop)
        return;
    for (size_t i = 0; i < ARRAY_LEN(stop_signals); i++)
        event_free(controller->signals[i]);
    event_free(controller->core_due);
    event_base_free(controller->loop);
}

static int open_folder(struct controller *controller, const char *path, bool may_create,
                       struct error *err)
{
    if (open_loop(controller, err) < 0)
        return -1;
    controller->folder = data_folder_open(path, may_create, err);
    return controller->folder ? 0 : -1;
}

static bool find_zone_offset(void *zones, const char *zone, int64_t wall_ms, int64_t *offset_ms)
{
    return zones_offset(zones, zone, wall_ms, offset_ms);
}

/* The CA is complete before the first record is stored. So a folder with records has had a CA,
 * which agents may trust, and must never be given another. */
static int load_core(struct controller *controller, const struct options *options,
                     struct error *err)
{
    const struct data_folder *folder = controller->folder;
    struct core *core = controller->core = core_new(random_seed(), clock_now());
    core->rollouts.zone_context = controller->zones = zones_new(ZONE_FOLDER);
    core->rollouts.zone_offset = find_zone_offset;
    controller->storage =
        storage_open(folder->database, controller->loop, core, &controller->vitals, err);
    if (!controller->storage)
        return -1;
    controller->authority = authority_open(folder->path, storage_was_empty(controller->storage),
                                           options->agent_cert_lifetime_ms, err);
    return controller->authority ? 0 : -1;
}

static void start_core(struct controller *controller)
{
    controller->recoveries = recoveries_new(controller->loop, controller->core);
    core_start(controller->core, clock_now());
    controller->started = true;
    run_until(controller, is_ready_or_told_to_stop);
}

static int reset_admin_token(struct controller *controller, struct error *err)
{
    struct admin_reset *reset = &controller->admin_reset;
    if (controller->told_to_stop)
        return error_set(err, "stopped before the admin token was changed");
    if (admin_reset_begin(reset, controller->core, controller->folder, err) < 0)
        return -1;
    run_until(controller, is_admin_reset);
    if (reset->failed)
        return error_set(err, "cannot store the admin token: %s", reset->err.text);
    log_info("the user admin has a new token, which is in %s", controller->folder->admin_token);
    return 0;
}

static void explain_access(const struct controller *controller)
{
    const struct data_folder *folder = controller->folder;
    if (admin_refresh_files(controller->core, folder))
        log_info("to use it: export MUSTER_CONFIG=%s; muster status", folder->client_config);
    else
        log_info("%s holds no valid token; if no admin has one, stop musterd and run it with "
                 "--reset-admin-token",
                 folder->admin_token);
}

static void abandon_shutdown(int number)
{
    (void)number;
    static const char message[] = "musterd: the shut-down took too long; is the disk stuck?\n";
    (void)!write(STDERR_FILENO, message, sizeof(message) - 1);
    _exit(EXIT_FAILURE);
}

/* Undoes however much of the start-up was done. */
static void shut_down(struct controller *controller)
{
    /* A signal and not a timer, since some of what follows waits for threads outside the loop.
     * Leaving at any point is as safe as a crash. */
    signal(SIGALRM, abandon_shutdown);
    alarm(STOP_SECONDS_MAX);
    if (controller->started) {
        recoveries_stop(controller->recoveries);
        core_stop(controller->core, clock_now());
        services_stop(controller->services);
        deliveries_stop(controller->deliveries);
        run_until(controller, is_stopped);
    }
    services_drain(controller->services);
    storage_close(controller->storage);
    core_free(controller->core);
    zones_free(controller->zones);
    services_free(controller->services);
    deliveries_free(controller->deliveries);
    recoveries_free(controller->recoveries);
    loop_lag_free(controller->loop_lag);
    authority_free(controller->authority);
    data_folder_close(controller->folder);
    close_loop(controller);
    alarm(0);
}

static int serve(struct controller *controller, const struct options *options, struct error *err)
{
    if (open_folder(controller, options->data, true, err) < 0)
        return -1;
    controller->services = services_bind(options, controller->folder, &controller->vitals, err);
    if (!controller->services || load_core(controller, options, err) < 0)
        return -1;
    struct core *core = controller->core;
    /* Before the core starts, which may clear a stored alarm. */
    controller->deliveries =
        deliveries_new(options, controller->loop, core, &controller->vitals, err);
    if (!controller->deliveries)
        return -1;
    start_core(controller);
    if (controller->told_to_stop)
        return 0;
    if (core->fleet.users.count == 0 && reset_admin_token(controller, err) < 0)
        return -1;
    if (services_start(controller->services, controller->loop, core, controller->authority, err) <
        0)
        return -1;
    controller->loop_lag = loop_lag_new(controller->loop, &controller->vitals.loop_lag);
    explain_access(controller);
    log_info("musterd " MUSTER_VERSION " is ready, with %s",
             count_of(core->fleet.subclouds.count, "subcloud").text);
    run_until(controller, is_told_to_stop);
    log_info("stopping");
    return 0;
}

int controller_serve(const struct options *options, struct error *err)
{
    struct controller controller = {0};
    int rc = serve(&controller, options, err);
    shut_down(&controller);
    return rc;
}

int controller_reset_admin_token(const struct options *options, struct error *err)
{
    struct controller controller = {0};
    bool done = open_folder(&controller, options->data, false, err) == 0 &&
                load_core(&controller, options, err) == 0;
    if (done) {
        start_core(&controller);
        done = reset_admin_token(&controller, err) == 0;
    }
    shut_down(&controller);
    return done ? 0 : -1;
}
