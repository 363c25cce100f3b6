#include "link/conversation/probing.h"

#include "sys/clock.h"

static void look(void *context, const struct session_probe *probe)
{
    struct probing *probing = context;
    const struct session_config *config = probing->config;
    if (!text_equal(probe->kind, OWN_CERTIFICATE_KIND)) {
        config->handlers->probe(config->context, probe);
        return;
    }
    json_t *facts = own_certificate_probe(&probing->certificate, config->credentials, probe->check);
    probe_requests_answer(&probing->requests, probe->check, probe->request, facts);
    json_decref(facts);
}

static bool send_latest(void *context, const char *subject, json_t *message)
{
    const struct probing *probing = context;
    return channel_send_latest(probing->channel, subject, message);
}

static bool is_sending(void *context, const char *subject)
{
    const struct probing *probing = context;
    return channel_is_sending(probing->channel, subject);
}

/* Even with no delay, the timer fires only in the next turn of the loop. */
static void wake_at(void *context, int64_t at_ms)
{
    const struct probing *probing = context;
    struct timeval delay = clock_timeval(max_ms(at_ms - clock_mono_ms(), 0));
    evtimer_add(probing->timer, &delay);
}

static int64_t now_ms(void *context)
{
    (void)context;
    return clock_mono_ms();
}

static void on_timer(evutil_socket_t fd, short what, void *requests)
{
    (void)fd, (void)what;
    probe_requests_run(requests);
}

void probing_init(struct probing *probing, const struct session_config *config)
{
    static const struct probe_hooks hooks = {look, send_latest, is_sending, wake_at, now_ms};
    *probing = (struct probing){
        .config = config, .timer = evtimer_new(config->dialer->loop, on_timer, &probing->requests)};
    probe_requests_init(&probing->requests, &hooks, probing, random_seed());
    own_certificate_init(&probing->certificate);
}

void probing_fini(struct probing *probing)
{
    own_certificate_fini(&probing->certificate);
    probe_requests_fini(&probing->requests);
    event_free(probing->timer);
}

void probing_open(struct probing *probing, struct channel *channel)
{
    probing->channel = channel;
}

void probing_close(struct probing *probing)
{
    probing->channel = NULL;
    probe_requests_forget_all(&probing->requests);
    own_certificate_forget_all(&probing->certificate);
}

void probing_forget(struct probing *probing, const char *check)
{
    probe_requests_forget(&probing->requests, check);
    own_certificate_forget(&probing->certificate, check);
    probing->config->handlers->forget(probing->config->context, check);
}

void probing_notice_certificate(struct probing *probing)
{
    const char *check;
    json_t *unused;
    json_object_foreach(probing->certificate.checks, check, unused)
        probe_requests_notice_change(&probing->requests, check);
}
