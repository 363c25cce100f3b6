/* Delivers alarms to one Prometheus Alertmanager, by its API v2.
 *
 * Raises and clears go in order, from a bounded queue. Correctness does not rest on that queue:
 * every active alarm is sent again and again, and an alert that is no longer sent expires. Clears
 * are repeated too. Alertmanager holds an alert's end against its own clock, so times are sent by
 * that. */
#ifndef CONTROLLER_OUTBOUND_ALERTMANAGER_H
#define CONTROLLER_OUTBOUND_ALERTMANAGER_H
#include "api/resources/stats.h"
#include "core/core.h"
#include "http/client.h"

/* An alert that is not sent again expires after this long, which is enough for a restart of the
 * controller to resolve none. */
#define ALERT_LIFETIME_MS (10 * MINUTE_MS)

/* All is borrowed for the receiver's lifetime. */
struct alertmanager_config {
    struct event_base *loop;
    struct http_client *client;
    const struct index *alarms; /* The fleet's. */
    int64_t resend_ms;
};

struct alertmanager *alertmanager_new(const struct alertmanager_config *config, const char *url,
                                      struct error *err);
void alertmanager_free(struct alertmanager *receiver);

/* Queue a clear, or with a time of 0 a raise. `alarm` is as from alarm_json(). */
void alertmanager_send(struct alertmanager *receiver, json_t *alarm, int64_t cleared_wall_ms);

/* Queue a clear from before this term, unless the alarm has come back. */
void alertmanager_resume_clear(struct alertmanager *receiver, json_t *alarm,
                               int64_t cleared_wall_ms);

/* Repeat these alarms, in place of those in the receiver's config. No earlier clear is repeated
 * from now on. */
void alertmanager_repeat(struct alertmanager *receiver, const struct index *alarms);

const struct receiver_stats *alertmanager_stats(const struct alertmanager *receiver);
#endif
