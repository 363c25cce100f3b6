/* Polled subclouds have no agent but an API of their own. The controller asks each whether it is
 * alive, and probes and fixes it through that API. Only an adapter knows what the API looks
 * like. */
#ifndef CORE_HEALTH_POLL_H
#define CORE_HEALTH_POLL_H
#include "core/model/fleet.h"
#include "core/record/message.h"

#define POLL_INTERVAL_MS (30 * SECOND_MS) /* Unless its group gives a heartbeat period. */
#define POLL_TIMEOUT_MS (20 * SECOND_MS)  /* For a whole poll, login included. */

/* Keystone locks a user at the fifth rejection in a row, however far apart they are. Stopping
 * short of that leaves an operator room for one more wrong guess. */
#define POLL_DENIALS_MAX 3

/* The work behind poll_answered(), poll_reached_stage(), poll_check_login() and poll_denied() of
 * core/outbound.h. The first two are for the request that is out. */
void poll_take_result(struct core *core, struct subcloud *subcloud,
                      const struct probe_result *result);
void poll_set_stage(struct core *core, struct subcloud *subcloud, enum probe_stage stage);
int poll_refuse_if_banned(const struct core *core, const struct subcloud *subcloud,
                          struct error *err);
void poll_take_denial(struct core *core, struct subcloud *subcloud, struct error *err);

/* The subcloud's spec or its group has changed. */
void poll_follow_spec(struct core *core, struct subcloud *subcloud);

/* The subcloud's login secret was set or deleted. Setting the same text again earns one more try,
 * but does not shorten the wait for it. */
void poll_follow_secret(struct core *core, struct subcloud *subcloud, bool changed);

/* The secret of the subcloud's issuer has changed, or was deleted. */
void poll_follow_issuer(struct core *core, struct subcloud *subcloud);

/* Write and read the poll's keys in the subcloud's health record. `poll` may be NULL. */
void poll_save(const struct poll *poll, json_t *record);
void poll_load(const struct core *core, struct subcloud *subcloud, json_t *record);

void poll_free(struct core *core, struct poll *poll); /* Accepts NULL. */
#endif
