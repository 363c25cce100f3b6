#include "controller/agents/cert_renewal.h"

#include <stdlib.h>

#include "base/list.h"
#include "core/link.h"
#include "sys/clock.h"

/* How long one turn of the loop may spend on signing. The other agents wait for the next turn. */
#define SLICE_MS 10

/* The longest time between two sweeps, since the wall clock may be set meanwhile. */
#define SLEEP_MAX_MS (10 * MINUTE_MS)

/* The pause after an offer that we could not make, or that the agent could not save. */
#define RETRY_MS (10 * SECOND_MS)

/* An agent has at least this long to answer an offer, before an expired certificate ends its link.
 */
#define ANSWER_WAIT_MS (30 * SECOND_MS)

#define CLOCK_RETRY_MS SECOND_MS /* The pause between sweeps while our clock is not trusted. */

/* An agent that comes back with the same invalid certificate again and again must not fill the
 * event log. It gets one event in this time, and a certificate each time. */
#define RETURNS_FOLDED_MS (10 * MINUTE_MS)

/* What is known of an agent's certificate, and of the roots that the agent trusts. */
struct cert_summary {
    struct digest signer; /* The fingerprint of the certificate's root. */
    int64_t renew_wall_ms, until_wall_ms;
    uint64_t roots_hash;
};

struct cert_renewal {
    struct cert_renewals *all;
    struct connection *connection;
    struct list link;
    bool supported; /* The agent is of a release that can renew. */
    bool unsaved;   /* The agent has `current` only in memory. */
    bool awaited;   /* The agent has yet to answer `offered`. */
    struct cert_summary current, offered;
    int64_t not_before_ms; /* The earliest time for the next offer, or for ending the link. */
};

struct cert_renewals {
    struct core *core;
    const struct authority *authority;
    struct list agents;
    struct event *sweep;
    int64_t sweep_ms; /* When `sweep` is set to fire. */
    struct rng rng;

    /* What each agent's summary should show. */
    struct digest signer;
    uint64_t roots_hash;

    /* The keys whose return with an invalid certificate has lately been recorded. */
    json_t *returned;
    int64_t returned_until_ms;
    struct log_limit log;
};

static void summarize(struct cert_renewals *renewals, struct cert_summary *summary,
                      const X509 *certificate, const X509 *signer)
{
    struct pki_dates dates = pki_certificate_dates(certificate);
    summary->signer = pki_certificate_fingerprint(signer);
    summary->until_wall_ms = dates.until_wall_ms;
    summary->renew_wall_ms = rotation_renew_wall_ms(dates.from_wall_ms, dates.until_wall_ms,
                                                    renewals->authority->agent_lifetime_ms,
                                                    clock_now().wall_ms, &renewals->rng);
}

struct agent_trust cert_renewal_progress(const struct cert_renewal *renewal)
{
    const struct cert_summary *current = &renewal->current;
    return (struct agent_trust){
        .renews = renewal->supported,
        .saved = !renewal->unsaved,
        .trusts_roots = current->roots_hash == renewal->all->roots_hash,
        .has_signature = text_equal(current->signer.hex, renewal->all->signer.hex),
    };
}

static bool needs_certificate(const struct cert_renewal *renewal, struct instant now)
{
    return !cert_renewal_progress(renewal).has_signature ||
           now.wall_ms >= renewal->current.renew_wall_ms;
}

static bool can_offer(const struct cert_renewal *renewal)
{
    return renewal->supported && !renewal->awaited;
}

/* When to make the agent an offer or, if none can be made, to end its link. */
static int64_t due_ms(const struct cert_renewal *renewal, struct instant now)
{
    int64_t offset_ms = now.mono_ms - now.wall_ms;
    if (!can_offer(renewal))
        return max_ms(renewal->current.until_wall_ms + offset_ms, renewal->not_before_ms);
    if (needs_certificate(renewal, now) || !cert_renewal_progress(renewal).trusts_roots ||
        renewal->unsaved)
        return max_ms(now.mono_ms, renewal->not_before_ms);
    return max_ms(renewal->current.renew_wall_ms + offset_ms, renewal->not_before_ms);
}

static void sweep_by(struct cert_renewals *renewals, int64_t when_ms)
{
    if (when_ms >= renewals->sweep_ms)
        return;
    renewals->sweep_ms = when_ms;
    struct timeval delay = clock_timeval(when_ms - clock_mono_ms());
    evtimer_add(renewals->sweep, &delay);
}

/* A new certificate, for the key that the agent has used in its handshake. */
static X509 *reissue(const struct cert_renewals *renewals, const struct connection *connection,
                     struct error *err)
{
    struct agent_name name;
    X509 *shown = connection_certificate(connection);
    if (authority_read_name(shown, &name, err) < 0)
        return NULL;
    return authority_issue_agent(renewals->authority, name.subcloud, name.host,
                                 X509_get0_pubkey(shown), err);
}

/* With no certificate, the message brings only the roots. */
static void send_renew(const struct cert_renewals *renewals, struct connection *connection,
                       const X509 *certificate)
{
    json_t *renew = message_new("renew");
    authority_add_to_message(renewals->authority, certificate, renew);
    connection_send(connection, renew);
}

static void offer(struct cert_renewal *renewal, struct instant now)
{
    struct error err;
    struct cert_renewals *renewals = renewal->all;
    X509 *certificate = NULL;
    if (needs_certificate(renewal, now) &&
        !(certificate = reissue(renewals, renewal->connection, &err))) {
        log_limited(&renewals->log, now.mono_ms, "cannot renew for an agent: %s", err.text);
        renewal->not_before_ms = now.mono_ms + RETRY_MS;
        return;
    }
    renewal->offered = renewal->current;
    renewal->offered.roots_hash = renewals->roots_hash;
    if (certificate)
        summarize(renewals, &renewal->offered, certificate,
                  renewals->authority->roots.current.certificate);
    renewal->awaited = true;
    renewal->not_before_ms = now.mono_ms + ANSWER_WAIT_MS;
    send_renew(renewals, renewal->connection, certificate);
    X509_free(certificate);
}

static void end_expired(struct cert_renewal *renewal, struct instant now)
{
    struct error why;
    error_set(&why, "the certificate has expired, and the agent did not take a new one");
    link_failed(renewal->all->core, connection_id(renewal->connection), why.text, now);
    connection_refuse(renewal->connection, &renewal->all->log, "an agent", &why);
}

/* Serve the agents that are due, for one slice of time. Returns when the next is due. */
static int64_t serve_due(struct cert_renewals *renewals, struct instant now)
{
    int64_t next_ms = now.mono_ms + SLEEP_MAX_MS, stop_ms = NEVER;
    LIST_EACH(link, &renewals->agents) {
        struct cert_renewal *renewal = CONTAINER_OF(link, struct cert_renewal, link);
        if (!connection_is_admitted(renewal->connection))
            continue;
        if (due_ms(renewal, now) <= now.mono_ms && clock_mono_ms() < stop_ms) {
            stop_ms = min_ms(stop_ms, clock_mono_ms() + SLICE_MS);
            (can_offer(renewal) ? offer : end_expired)(renewal, now);
        }
        if (connection_is_admitted(renewal->connection))
            next_ms = min_ms(next_ms, due_ms(renewal, now));
        if (next_ms <= now.mono_ms)
            break;
    }
    return next_ms;
}

static void on_sweep(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct cert_renewals *renewals = argument;
    struct instant now = clock_now();
    int64_t next_ms = core_trusts_clock(renewals->core, now) ? serve_due(renewals, now)
                                                             : now.mono_ms + CLOCK_RETRY_MS;
    renewals->sweep_ms = NEVER;
    sweep_by(renewals, next_ms);
}

struct cert_renewal *cert_renewal_new(struct cert_renewals *renewals, struct connection *connection,
                                      const json_t *hello, const X509 *signer)
{
    const json_t *roots = json_object_get(hello, "roots");
    struct cert_renewal *renewal = NEW(struct cert_renewal);
    *renewal = (struct cert_renewal){.all = renewals,
                                     .connection = connection,
                                     .supported = json_is_array(roots),
                                     .unsaved = json_get_flag(hello, "unsaved"),
                                     .current.roots_hash = roots ? json_hash(roots) : 0};
    list_append(&renewals->agents, &renewal->link);
    summarize(renewals, &renewal->current, connection_certificate(connection), signer);
    sweep_by(renewals, due_ms(renewal, clock_now()));
    return renewal;
}

void cert_renewal_free(struct cert_renewal *renewal)
{
    list_remove(&renewal->link);
    free(renewal);
}

void cert_renewal_take_answer(struct cert_renewal *renewal, const json_t *message)
{
    struct instant now = clock_now();
    if (!renewal->awaited)
        return;
    renewal->awaited = false;
    renewal->current = renewal->offered;
    renewal->unsaved = json_get_flag(message, "unsaved");
    int64_t spare_ms = (renewal->current.until_wall_ms - now.wall_ms) / 2;
    renewal->not_before_ms =
        renewal->unsaved ? now.mono_ms + min_ms(RETRY_MS, max_ms(spare_ms, SECOND_MS)) : 0;
    sweep_by(renewal->all, due_ms(renewal, now));
}

/* Returns whether this is the host's first return in RETURNS_FOLDED_MS. */
static bool note_return(struct cert_renewals *renewals, const struct host *host, int64_t now_ms)
{
    if (now_ms >= renewals->returned_until_ms) {
        json_object_clear(renewals->returned);
        renewals->returned_until_ms = now_ms + RETURNS_FOLDED_MS;
    }
    bool known = json_get_flag(renewals->returned, host->spec.key);
    json_put_flag(renewals->returned, host->spec.key, true);
    return !known;
}

int cert_renewals_replace_invalid(struct cert_renewals *renewals, struct connection *connection,
                                  const struct hello *hello, bool is_signed, struct error *err)
{
    const struct host *host = link_authenticate(renewals->core, hello, err);
    if (!host && !is_signed)
        return error_prefix(err, "the certificate is not one that this controller's CA gave to an "
                                 "agent, or its root is retired");
    X509 *certificate = host ? reissue(renewals, connection, err) : NULL;
    if (!certificate)
        return -1;
    send_renew(renewals, connection, certificate);
    X509_free(certificate);

    struct error why;
    struct instant now = clock_now();
    error_set(&why, "its certificate %s", is_signed ? "had expired" : "was from no current root");
    if (note_return(renewals, host, now.mono_ms))
        rotation_record_return(renewals->core, host, why.text, now);
    error_prefix(&why, "an agent that cannot renew must be upgraded");
    connection_dismiss(connection, &why);
    return 0;
}

void cert_renewals_follow_roots(struct cert_renewals *renewals)
{
    const struct roots *roots = &renewals->authority->roots;
    renewals->signer = pki_certificate_fingerprint(roots->current.certificate);
    json_t *list = json_pack("[s]", renewals->signer.hex);
    if (roots_also_trusted(roots))
        json_array_append_new(
            list, json_text(pki_certificate_fingerprint(roots_also_trusted(roots)).hex));
    renewals->roots_hash = json_hash(list);
    json_decref(list);
    sweep_by(renewals, clock_mono_ms());
}

struct cert_renewals *cert_renewals_new(struct event_base *loop, struct core *core,
                                        const struct authority *authority)
{
    struct cert_renewals *renewals = NEW(struct cert_renewals);
    *renewals = (struct cert_renewals){.core = core,
                                       .authority = authority,
                                       .sweep = evtimer_new(loop, on_sweep, renewals),
                                       .sweep_ms = NEVER,
                                       .rng.state = random_seed(),
                                       .returned = json_object()};
    list_init(&renewals->agents);
    cert_renewals_follow_roots(renewals);
    return renewals;
}

void cert_renewals_free(struct cert_renewals *renewals)
{
    event_free(renewals->sweep);
    json_decref(renewals->returned);
    free(renewals);
}
