#include "controller/outbound/alarm_delivery.h"

#include <stdlib.h>

#include "base/log.h"
#include "controller/outbound/alertmanager.h"
#include "controller/outbound/recent_clears.h"
#include "sys/clock.h"

/* How long a shut-down waits for the queues to empty. The rest is left to the next leader. */
#define FLUSH_MS (2 * SECOND_MS)

struct alarm_delivery {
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
    struct alarm_delivery *delivery = argument;
    delivery->out_of_time = true;
}

static void resume_clears(struct alertmanager *receiver, const json_t *clears)
{
    for (size_t i = 0; i < json_array_size(clears); i++) {
        const json_t *clear = json_array_get(clears, i);
        alertmanager_resume_clear(receiver, json_object_get(clear, "alarm"),
                                  json_get_int(clear, "wall_ms", 0));
    }
}

static int add_receivers(struct alarm_delivery *delivery, const struct options *options,
                         struct event_base *loop, const struct core *core, struct error *err)
{
    delivery->client = http_client_new(loop, err);
    if (!delivery->client)
        return -1;
    const struct alertmanager_config config = {
        .loop = loop,
        .client = delivery->client,
        .alarms = &core_fleet(core)->alarms,
        .resend_ms = options->alertmanager_resend_ms,
    };
    for (const char *const *url = options->alertmanagers; *url; url++) {
        struct alertmanager *receiver = alertmanager_new(&config, *url, err);
        if (!receiver)
            return -1;
        resume_clears(receiver, delivery->recent.clears);
        delivery->stats->receivers[delivery->count] = alertmanager_stats(receiver);
        delivery->receivers[delivery->count++] = receiver;
        log_info("alarms go to %s", alertmanager_stats(receiver)->name);
    }
    return 0;
}

struct alarm_delivery *alarm_delivery_new(const struct options *options, struct event_base *loop,
                                          struct core *core, struct controller_stats *stats,
                                          struct error *err)
{
    struct alarm_delivery *delivery = NEW(struct alarm_delivery);
    delivery->stats = stats;
    recent_clears_init(&delivery->recent, core);
    delivery->flush_deadline = evtimer_new(loop, give_up, delivery);
    if (options->alertmanagers[0] && add_receivers(delivery, options, loop, core, err) < 0) {
        alarm_delivery_free(delivery);
        return NULL;
    }
    if (delivery->count > 0)
        core_deliver_alarms(core);
    return delivery;
}

void alarm_delivery_act(struct alarm_delivery *delivery, const struct action *action)
{
    int64_t cleared_wall_ms = action->alarm.active ? 0 : clock_now().wall_ms;
    if (cleared_wall_ms)
        recent_clears_add(&delivery->recent, action->alarm.json, cleared_wall_ms);
    for (size_t i = 0; i < delivery->count; i++)
        alertmanager_send(delivery->receivers[i], action->alarm.json, cleared_wall_ms);
}

void alarm_delivery_repeat_only_own(struct alarm_delivery *delivery, const struct core *core)
{
    for (size_t i = 0; i < delivery->count; i++)
        alertmanager_repeat(delivery->receivers[i], core_own_alarms(core));
}

void alarm_delivery_stop(struct alarm_delivery *delivery)
{
    struct timeval wait = clock_timeval(FLUSH_MS);
    if (delivery)
        evtimer_add(delivery->flush_deadline, &wait);
}

bool alarm_delivery_is_stopped(const struct alarm_delivery *delivery)
{
    for (size_t i = 0; delivery && !delivery->out_of_time && i < delivery->count; i++) {
        const struct receiver_stats *receiver = alertmanager_stats(delivery->receivers[i]);
        if (receiver->queued > 0 && !receiver->failing)
            return false;
    }
    return true;
}

void alarm_delivery_free(struct alarm_delivery *delivery)
{
    if (!delivery)
        return;
    for (size_t i = 0; i < delivery->count; i++) {
        delivery->stats->receivers[i] = NULL;
        alertmanager_free(delivery->receivers[i]);
    }
    recent_clears_fini(&delivery->recent);
    http_client_free(delivery->client);
    event_free(delivery->flush_deadline);
    free(delivery);
}
