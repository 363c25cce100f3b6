#include "controller/term.h"

#include <stdlib.h>

#include "base/log.h"
#include "controller/frontend.h"
#include "controller/loop_lag.h"
#include "controller/outbound/alarm_delivery.h"
#include "controller/outbound/recovery_commands.h"
#include "controller/pki/authority.h"
#include "controller/pki/service_ca.h"
#include "controller/setup/admin_token.h"
#include "controller/storage/database.h"
#include "controller/storage/store_thread.h"
#include "sys/clock.h"
#include "sys/notify.h"
#include "sys/zone.h"

/* How long systemd's watchdog is asked to wait while the database is loaded. After that, it kills
 * the controller and starts it again. */
#define LOAD_MS_MAX (15 * MINUTE_MS)

/* A change that the controller makes itself and waits for, such as the first CA. */
struct own_write {
    struct write write;
    struct change change;
    bool finished, failed;
    struct error err;
};

struct term {
    struct daemon *daemon;
    int64_t epoch; /* The lease's. */
    bool started, serving;
    bool over; /* The lease has lapsed, and the database has said who leads now. */

    struct zones *zones;
    struct core *core;
    struct store_thread *store_thread;
    struct frontend *frontend;
    struct alarm_delivery *delivery;
    struct recovery_commands *recoveries;
    struct loop_lag *loop_lag;
    struct own_write own_write;
};

static void stop_acting(struct term *term)
{
    core_stop(term->core, clock_now());
    frontend_stop(term->frontend);
    recovery_commands_stop(term->recoveries);
}

/* We cannot tell a database that is down from one that only we have lost. So the agents are sent
 * away, in case another leads, and we stay only to raise the alarm. */
static void lapse(struct term *term)
{
    log_warn("the lease has lapsed; nothing is audited or changed until it is known who leads");
    notify_running("the lease has lapsed; waiting for the database");
    stop_acting(term);
    alarm_delivery_repeat_only_own(term->delivery, term->core);
    if (term->daemon->ports)
        ports_turn_agents_away(term->daemon->ports, true);
}

static void follow_lease(struct term *term)
{
    const struct leadership_view *view = &term->daemon->view;
    bool leads = view->state == LEADERSHIP_LEADING && view->epoch == term->epoch;
    if (leads && !core_has_lapsed(term->core))
        return;
    if (!core_has_lapsed(term->core))
        lapse(term);
    term->over |= view->state != LEADERSHIP_LAPSED || !term->serving;
    core_lapse(term->core, view->failing && !term->over ? view->error.text : NULL, clock_now());
}

static void carry_out(struct term *term, struct action *action)
{
    switch (action->type) {
    case ACTION_CONFIGURE:
    case ACTION_PROBE:
    case ACTION_FORGET:
    case ACTION_FIX:
    case ACTION_ASK_FIX:
    case ACTION_LEASE:
    case ACTION_CLOSE:
    case ACTION_OUTBOUND_PROBE:
    case ACTION_POLL:
    case ACTION_POLLED_FIX:
    case ACTION_POLLED_ABORT:
        frontend_act(term->frontend, action);
        break;
    case ACTION_COMMIT:
    case ACTION_READ_REVISION:
        store_thread_act(term->store_thread, action);
        break;
    case ACTION_LOG:
        (action->log.warning ? log_warn : log_info)("%s", action->log.text);
        break;
    case ACTION_ALARM:
        alarm_delivery_act(term->delivery, action);
        break;
    case ACTION_RECOVER:
        recovery_commands_act(term->recoveries, action);
        break;
    }
}

/* Returns when the core next wants to run. */
static int64_t run_core(struct term *term)
{
    follow_lease(term);
    frontend_read_pulses(term->frontend);
    struct instant now = clock_now();
    int64_t due_ms = core_run(term->core, now);
    for (struct action action; core_next_action(term->core, &action);) {
        carry_out(term, &action);
        action_fini(&action);
        due_ms = now.mono_ms; /* Acting may have told the core something, such as a closed link. */
    }
    frontend_follow_core(term->frontend);
    return due_ms;
}

/* Input is polled between any two runs of the core, however busy that is. */
static void run_until(struct term *term, bool (*is_done)(const struct term *))
{
    daemon_poll_leadership(term->daemon);
    for (;;) {
        int64_t due_ms = run_core(term);
        if (is_done(term))
            return;
        daemon_turn(term->daemon, due_ms);
    }
}

static bool must_end(const struct term *term)
{
    return term->daemon->told_to_stop || term->over;
}

static bool is_ready_or_must_end(const struct term *term)
{
    return core_is_ready(term->core) || must_end(term);
}

static bool is_written_or_must_end(const struct term *term)
{
    return term->own_write.finished || must_end(term);
}

static bool is_stopped(const struct term *term)
{
    return core_is_stopped(term->core) && alarm_delivery_is_stopped(term->delivery);
}

static int check_goes_on(const struct term *term, struct error *err)
{
    if (!must_end(term))
        return 0;
    return error_as(err, ERROR_UNAVAILABLE, term->over ? "the lease lapsed" : "told to stop");
}

static int plan_own_write(struct write *write, const struct core *core, struct change *change,
                          struct error *err)
{
    (void)core, (void)err;
    struct own_write *own_write = CONTAINER_OF(write, struct own_write, write);
    *change = own_write->change;
    own_write->change = (struct change){0};
    return 0;
}

static void finish_own_write(struct write *write, const struct error *err)
{
    struct own_write *own_write = CONTAINER_OF(write, struct own_write, write);
    own_write->finished = true;
    own_write->failed = err != NULL;
    if (err)
        own_write->err = *err;
}

/* The change to fill in for commit_own_change(). It is planned outside the writer's queue, so
 * nobody else may be writing. */
static struct change *own_change(struct term *term)
{
    term->own_write.change.now = clock_now();
    return &term->own_write.change;
}

/* Commit what own_change() was filled with, and wait for that. */
static int commit_own_change(struct term *term, struct error *err)
{
    struct own_write *own_write = &term->own_write;
    own_write->write = (struct write){.plan = plan_own_write, .done = finish_own_write};
    own_write->finished = false;
    if (writer_submit(term->core, &own_write->write, err) < 0)
        return -1;
    run_until(term, is_written_or_must_end);
    if (!own_write->finished)
        return check_goes_on(term, err);
    if (own_write->failed)
        *err = own_write->err;
    return own_write->failed ? -1 : 0;
}

static bool find_zone_offset(void *zones, const char *zone, int64_t wall_ms, int64_t *offset_ms)
{
    return zones_offset(zones, zone, wall_ms, offset_ms);
}

static const char *find_zone_advice(void *zones, const char *zone)
{
    return zones_advice(zones, zone);
}

static int load_core(struct term *term, struct error *err)
{
    struct daemon *daemon = term->daemon;
    struct core *core = term->core = core_new(random_seed(), clock_now());
    term->zones = zones_new(ZONE_FOLDER);
    core_set_timezones(core,
                       (struct timezone_table){find_zone_offset, find_zone_advice, term->zones});
    if (daemon->view.took_over)
        core_note_takeover(core);
    struct store *store =
        database_open(daemon->options, daemon->folder, "records", DATABASE_TIMEOUT_MS, err);
    if (!store)
        return -1;
    core_set_digest_key(core, store->key.bytes, sizeof(store->key.bytes));
    store->epoch = term->epoch = daemon->view.epoch;
    term->store_thread = store_thread_open(store, daemon->loop, core, &daemon->stats, err);
    if (!term->store_thread)
        return -1;
    return authority_record(core, ROOTS_KEY) ? 0 : data_folder_check_unused(daemon->folder, err);
}

static int create_authorities(struct term *term, struct error *err)
{
    if (authority_record(term->core, ROOTS_KEY))
        return 0;
    json_t *roots = roots_create_record(err),
           *service = roots ? service_ca_create_record(err) : NULL;
    if (!service) {
        json_decref(roots);
        return -1;
    }
    batch_put(&own_change(term)->batch, roots, ROOTS_KEY);
    batch_put(&own_change(term)->batch, service, SERVICE_CA_KEY);
    return commit_own_change(term, err);
}

static int begin(struct term *term, struct error *err)
{
    struct daemon *daemon = term->daemon;
    notify_allow_stall(LOAD_MS_MAX);
    int loaded = load_core(term, err);
    notify_allow_stall(0);
    if (loaded < 0)
        return -1;
    /* The adapters are made before the core starts, which may clear a stored alarm or ask for a
     * probe. */
    term->delivery =
        alarm_delivery_new(daemon->options, daemon->loop, term->core, &daemon->stats, err);
    if (!term->delivery)
        return -1;
    term->frontend = frontend_new(daemon, term->core);
    term->recoveries = recovery_commands_new(daemon->loop, term->core);
    core_start(term->core, clock_now());
    term->started = true;
    run_until(term, is_ready_or_must_end);
    return check_goes_on(term, err) < 0 ? -1 : create_authorities(term, err);
}

/* Undoes however much of the beginning was done. */
static void end(struct term *term)
{
    daemon_limit_shutdown(true);
    if (term->started) {
        stop_acting(term);
        recovery_commands_drain(term->recoveries);
        alarm_delivery_stop(term->delivery);
        run_until(term, is_stopped);
    }
    frontend_drain(term->frontend);
    store_thread_close(term->store_thread);
    core_free(term->core);
    change_fini(&term->own_write.change);
    zones_free(term->zones);
    frontend_free(term->frontend);
    alarm_delivery_free(term->delivery);
    recovery_commands_free(term->recoveries);
    loop_lag_free(term->loop_lag);
    daemon_limit_shutdown(false);
}

static int reset_admin_token(struct term *term, struct error *err)
{
    const struct data_folder *folder = term->daemon->folder;
    if (admin_token_plan_reset(term->core, folder, own_change(term), err) < 0 ||
        commit_own_change(term, err) < 0)
        return error_prefix(err, "cannot store the admin token");
    log_info("the user admin has a new token, which is in %s", folder->admin_token);
    return 0;
}

static int reset_service_ca(struct term *term, struct error *err)
{
    json_t *service = service_ca_create_record(err);
    if (!service)
        return -1;
    batch_put(&own_change(term)->batch, service, SERVICE_CA_KEY);
    change_describe(
        own_change(term), "service-ca-replaced", CONTROLLER_ENTITY,
        "the service CA was replaced; services get new certificates after the next start");
    return commit_own_change(term, err);
}

static void explain_access(const struct term *term)
{
    const struct data_folder *folder = term->daemon->folder;
    if (admin_token_refresh(term->core, folder))
        log_info("to use it: export MUSTER_CONFIG=%s; muster status", folder->client_config);
    else
        log_info("%s holds no valid token; if no admin has one, stop musterd and run it with "
                 "--reset-admin-token",
                 folder->admin_token);
}

static int serve(struct term *term, struct error *err)
{
    struct daemon *daemon = term->daemon;
    if ((core_fleet(term->core)->users.count == 0 && reset_admin_token(term, err) < 0) ||
        check_goes_on(term, err) < 0 || frontend_start(term->frontend, err) < 0)
        return -1;
    term->serving = true;
    term->loop_lag = loop_lag_new(daemon->loop, &daemon->stats.loop_lag);
    explain_access(term);
    log_info("musterd " MUSTER_VERSION " is ready, with %s",
             count_of(core_fleet(term->core)->subclouds.count, "subcloud").text);
    notify_running("serving");
    run_until(term, must_end);
    if (daemon->told_to_stop)
        log_info("stopping");
    return 0;
}

static int run_term(struct daemon *daemon, int (*purpose)(struct term *term, struct error *err),
                    struct error *err)
{
    struct term term = {.daemon = daemon};
    int rc = begin(&term, err) < 0 ? -1 : purpose(&term, err);
    end(&term);
    return rc;
}

int term_serve(struct daemon *daemon, struct error *err)
{
    return run_term(daemon, serve, err);
}

int term_reset_admin_token(struct daemon *daemon, struct error *err)
{
    return run_term(daemon, reset_admin_token, err);
}

int term_reset_service_ca(struct daemon *daemon, struct error *err)
{
    return run_term(daemon, reset_service_ca, err);
}
