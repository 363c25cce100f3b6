/* Keeps each connected agent's certificate fresh, and its list of roots the same as ours. */
#include "controller/agents_state.h"
#include "sys/clock.h"

#define SLICE_MS 10                     /* Of signing, in one turn of the loop. */
#define SLEEP_MAX_MS (10 * MINUTE_MS)   /* The wall clock may be set meanwhile. */
#define RETRY_MS (10 * SECOND_MS)       /* After an offer could not be made or saved. */
#define ANSWER_WAIT_MS (30 * SECOND_MS) /* Before an expired certificate ends its link. */
#define CLOCK_RETRY_MS SECOND_MS        /* While our clock is not trusted. */
#define RETURNS_FOLDED_MS (10 * MINUTE_MS)

static void note_certificate(struct agents *agents, struct papers *papers, const X509 *certificate,
                             const X509 *signer)
{
    struct pki_dates dates = pki_certificate_dates(certificate);
    papers->signer = pki_certificate_fingerprint(signer);
    papers->until_wall_ms = dates.until_wall_ms;
    papers->renew_wall_ms = rotation_renew_wall_ms(dates.from_wall_ms, dates.until_wall_ms,
                                                   agents->config.authority->agent_lifetime_ms,
                                                   clock_now().wall_ms, &agents->renewals.rng);
}

static struct holding holding_of(const struct peer *peer)
{
    const struct renewals *renewals = &peer->agents->renewals;
    const struct papers *held = &peer->renewal.held;
    return (struct holding){.renews = peer->renewal.understood,
                            .saved = !peer->renewal.unsaved,
                            .trusts_roots = held->roots_hash == renewals->roots_hash,
                            .has_signature = text_equal(held->signer.hex, renewals->signer.hex)};
}

static bool needs_certificate(const struct peer *peer, struct instant now)
{
    return !holding_of(peer).has_signature || now.wall_ms >= peer->renewal.held.renew_wall_ms;
}

static bool can_offer(const struct peer *peer)
{
    return peer->renewal.understood && !peer->renewal.awaited;
}

/* When to make it an offer or, if none can be made, to end its link. */
static int64_t due_ms(const struct peer *peer, struct instant now)
{
    const struct peer_renewal *renewal = &peer->renewal;
    int64_t offset_ms = now.mono_ms - now.wall_ms;
    if (!can_offer(peer))
        return max_ms(renewal->held.until_wall_ms + offset_ms, renewal->not_before_ms);
    if (needs_certificate(peer, now) || !holding_of(peer).trusts_roots || renewal->unsaved)
        return max_ms(now.mono_ms, renewal->not_before_ms);
    return max_ms(renewal->held.renew_wall_ms + offset_ms, renewal->not_before_ms);
}

static void sweep_by(struct agents *agents, int64_t when_ms)
{
    struct renewals *renewals = &agents->renewals;
    if (when_ms >= renewals->sweep_ms)
        return;
    renewals->sweep_ms = when_ms;
    struct timeval delay = clock_timeval(when_ms - clock_mono_ms());
    evtimer_add(renewals->sweep, &delay);
}

/* For the key that the peer has proved it holds. */
static X509 *reissue(const struct peer *peer, struct error *err)
{
    struct agent_name name;
    X509 *shown = channel_peer_certificate(peer->channel);
    if (authority_read_name(shown, &name, err) < 0)
        return NULL;
    return authority_issue_agent(peer->agents->config.authority, name.subcloud, name.host,
                                 X509_get0_pubkey(shown), err);
}

static void send_renew(struct peer *peer, const X509 *certificate)
{
    json_t *renew = message_new("renew");
    authority_enclose(peer->agents->config.authority, certificate, renew);
    channel_send(peer->channel, renew);
}

static void offer(struct peer *peer, struct instant now)
{
    struct error err;
    struct agents *agents = peer->agents;
    struct peer_renewal *renewal = &peer->renewal;
    X509 *certificate = NULL;
    if (needs_certificate(peer, now) && !(certificate = reissue(peer, &err))) {
        log_limited(&agents->logs.renewal, now.mono_ms, "cannot renew for an agent: %s", err.text);
        renewal->not_before_ms = now.mono_ms + RETRY_MS;
        return;
    }
    renewal->offered = renewal->held;
    renewal->offered.roots_hash = agents->renewals.roots_hash;
    if (certificate)
        note_certificate(agents, &renewal->offered, certificate,
                         agents->config.authority->roots.current.certificate);
    renewal->awaited = true;
    renewal->not_before_ms = now.mono_ms + ANSWER_WAIT_MS;
    send_renew(peer, certificate);
    X509_free(certificate);
}

static void end_expired(struct peer *peer, struct instant now)
{
    struct error why;
    error_set(&why, "the certificate has expired, and the agent did not take a new one");
    link_failed(peer->agents->config.core, peer->id, why.text, now);
    peer_refuse(peer, &peer->agents->logs.renewal, "an agent", &why);
}

static void sweep(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct agents *agents = argument;
    struct instant now = clock_now();
    int64_t next_ms = now.mono_ms + SLEEP_MAX_MS, stop_ms = NEVER;
    if (!core_trusts_clock(agents->config.core, now)) {
        agents->renewals.sweep_ms = NEVER;
        sweep_by(agents, now.mono_ms + CLOCK_RETRY_MS);
        return;
    }
    for (struct peer *peer = agents->peers; peer && next_ms > now.mono_ms; peer = peer->hh.next) {
        if (peer->state != PEER_ADMITTED)
            continue;
        if (due_ms(peer, now) <= now.mono_ms && clock_mono_ms() < stop_ms) {
            stop_ms = min_ms(stop_ms, clock_mono_ms() + SLICE_MS);
            (can_offer(peer) ? offer : end_expired)(peer, now);
        }
        if (peer->state == PEER_ADMITTED)
            next_ms = min_ms(next_ms, due_ms(peer, now));
    }
    agents->renewals.sweep_ms = NEVER;
    sweep_by(agents, next_ms);
}

void renewal_begin(struct peer *peer, const json_t *hello, const X509 *signer)
{
    const json_t *roots = json_object_get(hello, "roots");
    peer->renewal = (struct peer_renewal){.understood = json_is_array(roots),
                                          .unsaved = json_get_flag(hello, "unsaved"),
                                          .held.roots_hash = roots ? json_hash(roots) : 0};
    note_certificate(peer->agents, &peer->renewal.held, channel_peer_certificate(peer->channel),
                     signer);
    sweep_by(peer->agents, due_ms(peer, clock_now()));
}

int renewal_take_answer(void *context, json_t *message, struct error *err)
{
    (void)err;
    struct peer *peer = context;
    struct peer_renewal *renewal = &peer->renewal;
    struct instant now = clock_now();
    if (!renewal->awaited)
        return 0;
    renewal->awaited = false;
    renewal->held = renewal->offered;
    renewal->unsaved = json_get_flag(message, "unsaved");
    int64_t spare_ms = (renewal->held.until_wall_ms - now.wall_ms) / 2;
    renewal->not_before_ms =
        renewal->unsaved ? now.mono_ms + min_ms(RETRY_MS, max_ms(spare_ms, SECOND_MS)) : 0;
    sweep_by(peer->agents, due_ms(peer, now));
    return 0;
}

/* An agent that comes back with the same certificate again and again must not fill the log. */
static bool is_news(struct renewals *renewals, const struct host *host, int64_t now_ms)
{
    if (now_ms >= renewals->returned_until_ms) {
        json_object_clear(renewals->returned);
        renewals->returned_until_ms = now_ms + RETURNS_FOLDED_MS;
    }
    bool known = json_get_flag(renewals->returned, host->spec.key);
    json_put_flag(renewals->returned, host->spec.key, true);
    return !known;
}

int renewal_rescue(struct peer *peer, const struct hello *hello, bool is_signed, struct error *err)
{
    struct agents *agents = peer->agents;
    const struct host *host = link_find_host(agents->config.core, hello, err);
    if (!host && !is_signed)
        return error_prefix(err, "the certificate is not one that this controller's CA gave to an "
                                 "agent, or its root is retired");
    X509 *certificate = host ? reissue(peer, err) : NULL;
    if (!certificate)
        return -1;
    send_renew(peer, certificate);
    X509_free(certificate);

    struct error why;
    struct instant now = clock_now();
    error_set(&why, "its certificate %s", is_signed ? "had expired" : "was from no current root");
    if (is_news(&agents->renewals, host, now.mono_ms))
        rotation_record_return(agents->config.core, host, why.text, now);
    error_prefix(&why, "an agent that cannot renew must be upgraded");
    peer_dismiss(peer, &why);
    return 0;
}

void agents_review_roots(struct agents *agents)
{
    const struct roots *roots = &agents->config.authority->roots;
    struct renewals *renewals = &agents->renewals;
    renewals->signer = pki_certificate_fingerprint(roots->current.certificate);
    json_t *list = json_pack("[s]", renewals->signer.hex);
    if (roots_companion(roots))
        json_array_append_new(list,
                              json_text(pki_certificate_fingerprint(roots_companion(roots)).hex));
    renewals->roots_hash = json_hash(list);
    json_decref(list);
    sweep_by(agents, clock_mono_ms());
}

void renewals_init(struct agents *agents)
{
    agents->renewals = (struct renewals){.sweep = evtimer_new(agents->config.loop, sweep, agents),
                                         .sweep_ms = NEVER,
                                         .rng.state = random_seed(),
                                         .returned = json_object()};
    agents_review_roots(agents);
}

void renewals_fini(struct agents *agents)
{
    event_free(agents->renewals.sweep);
    json_decref(agents->renewals.returned);
}

const char *agents_hindrance(const struct agents *agents, const struct host *host)
{
    const struct peer *peer = host->link ? peer_find(agents, host->link->id) : NULL;
    struct holding holding = peer ? holding_of(peer) : (struct holding){0};
    return rotation_hindrance(agents->config.core, host, peer ? &holding : NULL);
}
