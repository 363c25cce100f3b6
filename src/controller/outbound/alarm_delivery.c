#include "controller/outbound/alarm_delivery.h"

#include <stdlib.h>

#include "base/log.h"
#include "controller/outbound/alertmanager.h"
#include "controller/outbound/recent_clears.h"
#include "sys/clock.h"

#define FLUSH_MS (2 * SECOND_MS)

struct deliveries {
    struct controller_stats *stats;
    struct http_client *client; /* NULL if there is no receiver. */
    struct alertmanager *receivers[RECEIVERS_MAX];
    size_t count;
    struct recent_clears recent;
    struct event *flush_deadline;
    bool out_of_time;
};

static void give_up(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct deliveries *deliveries = argument;
    deliveries->out_of_time = true;
}

static void resume_clears(struct alertmanager *receiver, const json_t *clears)
{
    for (size_t i = 0; i < json_array_size(clears); i++) {
        const json_t *clear = json_array_get(clears, i);
        alertmanager_resume_clear(receiver, json_object_get(clear, "alarm"),
                                  json_get_int(clear, "wall_ms", 0));
    }
}

static int add_receivers(struct deliveries *deliveries, const struct options *options,
                         struct event_base *loop, const struct core *core, struct error *err)
{
    deliveries->client = http_client_new(loop, err);
    if (!deliveries->client)
        return -1;
    const struct alertmanager_config config = {
        .loop = loop,
        .client = deliveries->client,
        .alarms = &core->fleet.alarms,
        .resend_ms = options->alertmanager_resend_ms,
    };
    for (const char *const *url = options->alertmanagers; *url; url++) {
        struct alertmanager *receiver = alertmanager_new(&config, *url, err);
        if (!receiver)
            return -1;
        resume_clears(receiver, deliveries->recent.clears);
        deliveries->stats->receivers[deliveries->count] = alertmanager_stats(receiver);
        deliveries->receivers[deliveries->count++] = receiver;
        log_info("alarms go to %s", alertmanager_stats(receiver)->name);
    }
    return 0;
}

struct deliveries *deliveries_new(const struct options *options, struct event_base *loop,
                                  struct core *core, struct controller_stats *stats,
                                  struct error *err)
{
    struct deliveries *deliveries = NEW(struct deliveries);
    deliveries->stats = stats;
    recent_clears_init(&deliveries->recent, core);
    deliveries->flush_deadline = evtimer_new(loop, give_up, deliveries);
    if (options->alertmanagers[0] && add_receivers(deliveries, options, loop, core, err) < 0) {
        deliveries_free(deliveries);
        return NULL;
    }
    core->delivers_alarms = deliveries->count > 0;
    return deliveries;
}

void deliveries_act(struct deliveries *deliveries, const struct action *action)
{
    int64_t cleared_wall_ms = action->active ? 0 : clock_now().wall_ms;
    if (cleared_wall_ms)
        recent_clears_add(&deliveries->recent, action->body, cleared_wall_ms);
    for (size_t i = 0; i < deliveries->count; i++)
        alertmanager_send(deliveries->receivers[i], action->body, cleared_wall_ms);
}

void deliveries_keep_to_own(struct deliveries *deliveries, const struct core *core)
{
    for (size_t i = 0; i < deliveries->count; i++)
        alertmanager_repeat(deliveries->receivers[i], &core->own_alarms);
}

void deliveries_stop(struct deliveries *deliveries)
{
    struct timeval wait = clock_timeval(FLUSH_MS);
    if (deliveries)
        evtimer_add(deliveries->flush_deadline, &wait);
}

bool deliveries_are_stopped(const struct deliveries *deliveries)
{
    for (size_t i = 0; deliveries && !deliveries->out_of_time && i < deliveries->count; i++) {
        const struct receiver_stats *receiver = alertmanager_stats(deliveries->receivers[i]);
        if (receiver->queued > 0 && !receiver->failing)
            return false;
    }
    return true;
}

void deliveries_free(struct deliveries *deliveries)
{
    if (!deliveries)
        return;
    for (size_t i = 0; i < deliveries->count; i++) {
        deliveries->stats->receivers[i] = NULL;
        alertmanager_free(deliveries->receivers[i]);
    }
    recent_clears_fini(&deliveries->recent);
    http_client_free(deliveries->client);
    event_free(deliveries->flush_deadline);
    free(deliveries);
}
