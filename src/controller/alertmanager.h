/* Delivers alarms to one Prometheus Alertmanager, by its API v2.
 *
 * Raises and clears go in order, from a bounded queue. Correctness does not rest on that queue:
 * every active alarm is sent again and again, and an alert that is no longer sent expires. */
#ifndef CONTROLLER_ALERTMANAGER_H
#define CONTROLLER_ALERTMANAGER_H
#include "api/vitals.h"
#include "core/core.h"
#include "http/client.h"

#define ALERT_LIFETIME_MS (10 * MINUTE_MS) /* Long enough for a restart to resolve nothing. */
#define ALERT_RESEND_DEFAULT_MS (30 * SECOND_MS)
#define ALERT_RESEND_MIN_MS 100
#define ALERT_RESEND_MAX_MS (ALERT_LIFETIME_MS / 4)

/* All borrowed for its lifetime. */
struct alertmanager_config {
    struct event_base *loop;
    struct http_client *client;
    const struct index *alarms; /* The fleet's. */
    int64_t resend_ms;
};

/* Check its URL, and return the name that logs and metrics know it by, to be freed. */
char *alertmanager_name(const char *url, struct error *err);

struct alertmanager *alertmanager_new(const struct alertmanager_config *config, const char *url,
                                      struct error *err);
void alertmanager_free(struct alertmanager *receiver);

/* Take an ACTION_ALARM. */
void alertmanager_act(struct alertmanager *receiver, const struct action *action);

/* Send these again and again, in place of those that it was given at first. */
void alertmanager_repeat(struct alertmanager *receiver, const struct index *alarms);

const struct receiver_vitals *alertmanager_vitals(const struct alertmanager *receiver);
#endif
