#include "controller/steward.h"

#include <stdlib.h>

#include "base/log.h"
#include "sys/clock.h"

#define ROTATING_TICK_MS 250
#define IDLE_TICK_MAX_MS (10 * MINUTE_MS) /* The wall clock may be set meanwhile. */
#define RETRY_MS (2 * SECOND_MS)
#define HOLDERS_NAMED_MAX 20

struct steward {
    struct steward_config config;
    struct event *tick;
    int64_t phase_began_ms;
    int64_t issued_wall_ms; /* Of the controller's own certificates; 0 if they must be replaced. */
    bool unpublished;       /* ca.pem and ca.key lag behind the phase. */
    char *error;            /* Why the last step failed. */
    struct log_limit log;
};

/* Returns their number, and adds the first few to `named` unless that is NULL. */
static size_t find_holders(const struct steward *steward, json_t *named)
{
    size_t count = 0;
    INDEX_FOREACH(const struct subcloud, subcloud, &steward->config.core->fleet.subclouds) {
        INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
            const char *reason = agents_hindrance(steward->config.agents, host);
            if (reason && count++ < HOLDERS_NAMED_MAX && named)
                json_array_append_new(named, json_pack("{ss ss ss}", "subcloud", subcloud->name,
                                                       "host", host->name, "reason", reason));
        }
    }
    return count;
}

static void tick_in(struct steward *steward, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    evtimer_add(steward->tick, &delay);
}

static void enter_phase(struct steward *steward, const char *user)
{
    const struct roots *roots = &steward->config.authority->roots;
    const X509 *newest = roots->next.key ? roots->next.certificate : roots->current.certificate;
    struct instant now = clock_now();
    steward->phase_began_ms = now.mono_ms;
    steward->unpublished = true;
    if (roots->phase == ROTATION_REISSUE)
        steward->issued_wall_ms = 0;
    rotation_record(steward->config.core, roots->phase, roots->compromised,
                    pki_common_name(X509_get_subject_name(newest)).text, user, now);
    agents_review_roots(steward->config.agents);
}

static int publish(struct steward *steward, struct error *err)
{
    const struct authority *authority = steward->config.authority;
    if (steward->unpublished && roots_publish(&authority->roots, authority->folder, err) < 0)
        return -1;
    steward->unpublished = false;
    return 0;
}

static int64_t renew_in_ms(const struct steward *steward)
{
    int64_t age_ms = clock_now().wall_ms - steward->issued_wall_ms;
    return age_ms < 0 ? 0 : authority_server_lifetime_ms(steward->config.authority) / 2 - age_ms;
}

static int renew_own(struct steward *steward, struct error *err)
{
    const struct steward_config *config = &steward->config;
    if (renew_in_ms(steward) > 0)
        return 0;
    if (agents_renew_own(config->agents, err) < 0 || config->renew_api(config->context, err) < 0)
        return -1;
    steward->issued_wall_ms = clock_now().wall_ms;
    return 0;
}

/* What the last phase left undone comes first. */
static int advance(struct steward *steward, struct error *err)
{
    struct authority *authority = steward->config.authority;
    struct roots *roots = &authority->roots;
    if (renew_own(steward, err) < 0 || publish(steward, err) < 0)
        return -1;
    if (roots->phase == ROTATION_IDLE ||
        !rotation_may_advance(roots->compromised, find_holders(steward, NULL),
                              clock_mono_ms() - steward->phase_began_ms))
        return 0;
    if (roots_advance(roots, authority->folder, err) < 0)
        return -1;
    enter_phase(steward, NULL);
    return renew_own(steward, err) < 0 ? -1 : publish(steward, err);
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct error err;
    struct steward *steward = argument;
    bool failed = advance(steward, &err) < 0;
    xstrset(&steward->error, failed ? err.text : NULL);
    if (failed) {
        log_limited(&steward->log, clock_mono_ms(), "CA: %s; will keep trying", err.text);
        tick_in(steward, RETRY_MS);
    } else if (steward->config.authority->roots.phase != ROTATION_IDLE) {
        tick_in(steward, ROTATING_TICK_MS);
    } else {
        tick_in(steward, min_ms(renew_in_ms(steward), IDLE_TICK_MAX_MS));
    }
}

int steward_rotate(struct steward *steward, bool compromised, const char *user, struct error *err)
{
    struct authority *authority = steward->config.authority;
    if (authority->roots.phase != ROTATION_IDLE && !compromised)
        return error_as(err, ERROR_CONFLICT,
                        "a rotation is under way, in the phase %s; see `muster ca show`",
                        rotation_phase_names[authority->roots.phase]);
    if (roots_begin(&authority->roots, authority->folder, compromised, err) < 0)
        return -1;
    enter_phase(steward, user);

    struct error retried;
    publish(steward, &retried);
    tick_in(steward, ROTATING_TICK_MS);
    return 0;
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

json_t *steward_describe(const struct steward *steward)
{
    const struct authority *authority = steward->config.authority;
    const struct roots *roots = &authority->roots;
    json_t *view = json_object(), *holders = json_array();
    size_t count = roots->phase == ROTATION_IDLE ? 0 : find_holders(steward, holders);
    char *pem = roots_trusted_pem(roots);
    json_put_text(view, "phase", rotation_phase_names[roots->phase]);
    json_put_flag(view, "compromised", roots->compromised);
    json_put(view, "since", json_time(roots->since_wall_ms));
    json_put_text(view, "error", steward->error);
    json_put_text(view, "agent_cert_lifetime", duration_text(authority->agent_lifetime_ms).text);
    json_put(view, "roots", describe_roots(roots));
    json_put_text(view, "pem", pem);
    json_put(view, "waiting", json_pack("{sI so}", "total", (json_int_t)count, "hosts", holders));
    free(pem);
    return view;
}

struct steward *steward_new(const struct steward_config *config)
{
    struct instant now = clock_now();
    struct steward *steward = NEW(struct steward);
    *steward = (struct steward){.config = *config,
                                .tick = evtimer_new(config->loop, on_tick, steward),
                                .phase_began_ms = now.mono_ms,
                                .issued_wall_ms = now.wall_ms};
    tick_in(steward, ROTATING_TICK_MS);
    return steward;
}

void steward_stop(struct steward *steward)
{
    if (steward)
        evtimer_del(steward->tick);
}

void steward_free(struct steward *steward)
{
    if (!steward)
        return;
    event_free(steward->tick);
    free(steward->error);
    free(steward);
}
