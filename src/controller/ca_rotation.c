#include "controller/ca_rotation.h"

#include <stdlib.h>

#include "base/log.h"
#include "sys/clock.h"

#define ROTATING_TICK_MS 250

/* The longest pause outside a rotation, since the wall clock may be set meanwhile. */
#define IDLE_TICK_MAX_MS (10 * MINUTE_MS)

#define RETRY_MS (2 * SECOND_MS)
#define BLOCKING_HOSTS_NAMED_MAX 20 /* Keeps `muster ca show` readable. The rest are counted. */

/* The writing of ca.pem, which waits for the disk. The thread has all this while `pem` is set. */
struct publication {
    struct job job;
    const char *path;
    char *pem;
    bool failed;
    struct error err;
};

struct ca_rotation {
    struct ca_rotation_config config;
    struct event *tick;
    int64_t phase_began_ms;

    /* When the controller's own certificates were issued; 0 if they must be replaced. */
    int64_t issued_wall_ms;

    bool unannounced; /* The agents have yet to hear of the phase. */
    bool unpublished; /* ca.pem has yet to be written for the phase. */
    struct publication publication;
    struct write step; /* The write that begins the next phase. */

    /* The roots' record that `step` follows on; NULL unless the writer has `step`. */
    json_t *step_from;

    char *error; /* Why the last step failed. */
    struct log_limit log;
    bool stopped;
};

/* Count the hosts that keep the phase from ending, and add the first few to `named` unless that is
 * NULL. */
static size_t find_blocking_hosts(const struct ca_rotation *rotation, json_t *named)
{
    size_t count = 0;
    INDEX_FOREACH(const struct subcloud, subcloud, &core_fleet(rotation->config.core)->subclouds) {
        INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
            const char *reason = agents_rotation_blocker(rotation->config.agents, host);
            if (reason && count++ < BLOCKING_HOSTS_NAMED_MAX && named)
                json_array_append_new(named, json_pack("{ss ss ss}", "subcloud", subcloud->name,
                                                       "host", host->name, "reason", reason));
        }
    }
    return count;
}

static void tick_in(struct ca_rotation *rotation, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    evtimer_add(rotation->tick, &delay);
}

/* New roots take effect only once they are stored, and are read from there as after a restart. */
static int take_stored_roots(struct ca_rotation *rotation, struct error *err)
{
    struct authority *authority = rotation->config.authority;
    json_t *record = authority_record(rotation->config.core, ROOTS_KEY);
    if (record == authority->roots.record)
        return 0;
    if (authority_load_roots(authority, record, err) < 0)
        return -1;
    rotation->phase_began_ms = clock_mono_ms();
    rotation->unannounced = rotation->unpublished = true;
    if (authority->roots.phase == ROTATION_REISSUE)
        rotation->issued_wall_ms = 0;
    return 0;
}

/* Takes over `record`, which may be NULL after a failure. */
static int plan_roots(json_t *record, struct change *change, struct error *err)
{
    if (!record)
        return -1;
    struct roots roots;
    batch_put(&change->batch, record, ROOTS_KEY);
    int rc = roots_read(&roots, record, err);
    if (rc == 0) {
        const X509 *newest = roots.next.key ? roots.next.certificate : roots.current.certificate;
        rotation_describe(change, roots.phase, roots.compromised,
                          pki_common_name(X509_get_subject_name(newest)).text);
    }
    roots_fini(&roots);
    return rc;
}

/* Plans nothing if a new rotation was ahead of this step in the writer's queue. */
static int plan_step(struct write *write, const struct core *core, struct change *change,
                     struct error *err)
{
    const struct ca_rotation *rotation = CONTAINER_OF(write, struct ca_rotation, step);
    if (authority_record(core, ROOTS_KEY) != rotation->step_from)
        return 0;
    return plan_roots(roots_next_phase_record(&rotation->config.authority->roots, err), change,
                      err);
}

static void report(struct ca_rotation *rotation, const struct error *err)
{
    xstrset(&rotation->error, err ? err->text : NULL);
    if (err)
        log_limited(&rotation->log, clock_mono_ms(), "CA: %s; will keep trying", err->text);
}

static void step_done(struct write *write, const struct error *err)
{
    struct ca_rotation *rotation = CONTAINER_OF(write, struct ca_rotation, step);
    json_set_ref(&rotation->step_from, NULL);
    report(rotation, err);
    if (!rotation->stopped)
        tick_in(rotation, err ? RETRY_MS : ROTATING_TICK_MS);
}

static int64_t renew_in_ms(const struct ca_rotation *rotation)
{
    struct instant now = clock_now();
    if (rotation->issued_wall_ms && !core_trusts_clock(rotation->config.core, now))
        return RETRY_MS;
    int64_t age_ms = now.wall_ms - rotation->issued_wall_ms;
    return age_ms < 0 ? 0 : authority_server_lifetime_ms(rotation->config.authority) / 2 - age_ms;
}

static int renew_own(struct ca_rotation *rotation, struct error *err)
{
    const struct ca_rotation_config *config = &rotation->config;
    if (renew_in_ms(rotation) > 0)
        return 0;
    if (agents_renew_server_certificate(config->agents, err) < 0 ||
        config->renew_api(config->context, err) < 0)
        return -1;
    rotation->issued_wall_ms = clock_now().wall_ms;
    return 0;
}

static void write_pem(struct job *job)
{
    struct publication *publication = CONTAINER_OF(job, struct publication, job);
    publication->failed =
        authority_publish(publication->path, publication->pem, &publication->err) < 0;
}

static void pem_written(struct job *job)
{
    struct ca_rotation *rotation = CONTAINER_OF(job, struct ca_rotation, publication.job);
    struct publication *publication = &rotation->publication;
    xstrset(&publication->pem, NULL);
    rotation->unpublished |= publication->failed;
    if (publication->failed)
        report(rotation, &publication->err);
    if (!rotation->stopped)
        tick_in(rotation, publication->failed ? RETRY_MS : 0);
}

static void publish(struct ca_rotation *rotation)
{
    const struct authority *authority = rotation->config.authority;
    rotation->unpublished = false;
    rotation->publication = (struct publication){.job = {.work = write_pem, .done = pem_written},
                                                 .path = authority->pem_path,
                                                 .pem = roots_trusted_pem(&authority->roots)};
    pool_submit(rotation->config.pool, &rotation->publication.job);
}

/* Do what the present phase has left undone. */
static int catch_up(struct ca_rotation *rotation, struct error *err)
{
    if (take_stored_roots(rotation, err) < 0)
        return -1;
    if (rotation->unannounced)
        agents_follow_roots(rotation->config.agents);
    rotation->unannounced = false;
    if (renew_own(rotation, err) < 0)
        return -1;
    if (rotation->unpublished && !rotation->publication.pem)
        publish(rotation);
    return 0;
}

static int advance(struct ca_rotation *rotation, struct error *err)
{
    const struct roots *roots = &rotation->config.authority->roots;
    if (catch_up(rotation, err) < 0)
        return -1;
    if (roots->phase == ROTATION_IDLE || rotation->step_from || rotation->publication.pem ||
        !rotation_may_advance(roots->compromised, find_blocking_hosts(rotation, NULL),
                              clock_mono_ms() - rotation->phase_began_ms))
        return 0;
    rotation->step = (struct write){.plan = plan_step, .done = step_done};
    if (writer_submit(rotation->config.core, &rotation->step, err) < 0)
        return -1;
    json_set_ref(&rotation->step_from, roots->record);
    return 0;
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct error err;
    struct ca_rotation *rotation = argument;
    bool failed = advance(rotation, &err) < 0;
    if (failed || !(rotation->step_from || rotation->publication.pem))
        report(rotation, failed ? &err : NULL);
    if (failed)
        tick_in(rotation, RETRY_MS);
    else if (rotation->config.authority->roots.phase != ROTATION_IDLE)
        tick_in(rotation, ROTATING_TICK_MS);
    else
        tick_in(rotation, min_ms(renew_in_ms(rotation), IDLE_TICK_MAX_MS));
}

void ca_rotation_follow_core(struct ca_rotation *rotation)
{
    const struct ca_rotation_config *config = &rotation->config;
    bool changed = authority_record(config->core, ROOTS_KEY) != config->authority->roots.record;
    if (rotation->stopped || !(changed || rotation->unannounced))
        return;
    struct error retried;
    catch_up(rotation, &retried);
    tick_in(rotation, ROTATING_TICK_MS);
}

int ca_rotation_plan_start(struct ca_rotation *rotation, bool compromised, struct change *change,
                           struct error *err)
{
    const struct roots *roots = &rotation->config.authority->roots;
    if (wall_clock_check(rotation->config.core, "no new root can be made", err) < 0 ||
        take_stored_roots(rotation, err) < 0)
        return -1;
    if (roots->phase != ROTATION_IDLE && !compromised)
        return error_as(err, ERROR_CONFLICT,
                        "a rotation is under way, in the phase %s; see `muster ca show`",
                        rotation_phase_names[roots->phase]);
    return plan_roots(roots_rotation_record(roots, compromised, err), change, err);
}

static void describe_root(json_t *list, const char *role, const X509 *root)
{
    if (!root)
        return;
    struct pki_dates dates = pki_certificate_dates(root);
    json_t *item = json_object();
    json_put_text(item, "role", role);
    json_put_text(item, "name", pki_common_name(X509_get_subject_name(root)).text);
    json_put_text(item, "sha256", pki_certificate_fingerprint(root).hex);
    json_put(item, "valid_from", json_time(dates.from_wall_ms));
    json_put(item, "expires_at", json_time(dates.until_wall_ms));
    json_array_append_new(list, item);
}

static json_t *describe_roots(const struct roots *roots)
{
    json_t *list = json_array();
    describe_root(list, "next", roots->next.certificate);
    describe_root(list, "current", roots->current.certificate);
    for (int i = 1; i < sk_X509_num(roots->lineage); i += 2) {
        const X509 *root = sk_X509_value(roots->lineage, i);
        describe_root(list, root == roots->previous ? "previous" : "retired", root);
    }
    return list;
}

json_t *ca_rotation_describe(struct ca_rotation *rotation)
{
    struct error retried;
    take_stored_roots(rotation, &retried);
    const struct authority *authority = rotation->config.authority;
    const struct roots *roots = &authority->roots;
    json_t *view = json_object(), *blocking = json_array();
    size_t count = roots->phase == ROTATION_IDLE ? 0 : find_blocking_hosts(rotation, blocking);
    char *pem = roots_trusted_pem(roots);
    json_put_text(view, "phase", rotation_phase_names[roots->phase]);
    json_put_flag(view, "compromised", roots->compromised);
    json_put(view, "since", json_time(roots->since_wall_ms));
    json_put_text(view, "error", rotation->error);
    json_put_text(view, "agent_cert_lifetime", duration_text(authority->agent_lifetime_ms).text);
    json_put(view, "roots", describe_roots(roots));
    json_put_text(view, "pem", pem);
    json_put(view, "waiting", json_pack("{sI so}", "total", (json_int_t)count, "hosts", blocking));
    free(pem);
    return view;
}

struct ca_rotation *ca_rotation_new(const struct ca_rotation_config *config)
{
    struct instant now = clock_now();
    struct ca_rotation *rotation = NEW(struct ca_rotation);
    *rotation = (struct ca_rotation){.config = *config,
                                     .tick = evtimer_new(config->loop, on_tick, rotation),
                                     .phase_began_ms = now.mono_ms,
                                     .issued_wall_ms = now.wall_ms};
    tick_in(rotation, ROTATING_TICK_MS);
    return rotation;
}

void ca_rotation_stop(struct ca_rotation *rotation)
{
    if (!rotation)
        return;
    rotation->stopped = true;
    evtimer_del(rotation->tick);
}

void ca_rotation_free(struct ca_rotation *rotation)
{
    if (!rotation)
        return;
    event_free(rotation->tick);
    free(rotation->error);
    free(rotation);
}
