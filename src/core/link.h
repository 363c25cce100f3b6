/* Agents' connections, as the core sees them. The adapter numbers each connection from 1 and never
 * uses a number twice; whatever it reports about one that the core has dropped is ignored. */
#ifndef CORE_LINK_H
#define CORE_LINK_H
#include "core/model/fleet.h"
#include "core/record/message.h"

/* The host for which the hello's key is registered; else ERROR_DENIED. */
const struct host *link_authenticate(const struct core *core, const struct hello *hello,
                                     struct error *err);

/* Admit an agent, in place of its host's earlier connection. An ACTION_CONFIGURE follows, before
 * any other action for this link. Fails with ERROR_DENIED if the key is not the registered one,
 * and with ERROR_CONFLICT if a clone holds the link. */
int link_open(struct core *core, uint64_t id, const struct hello *hello, struct instant now,
              struct error *err);

/* Queue another ACTION_CONFIGURE for each link that has UDP networks: our address on one has
 * changed. */
void link_repeat_settings(struct core *core);

/* The connection has ended. Not needed after ACTION_CLOSE. */
void link_failed(struct core *core, uint64_t id, const char *why, struct instant now);

/* Report what came over a link. Any byte is a sign of life, and all are charged to the host's
 * budget. Returns how long to leave the link unread: 0 while the host is within its budget. */
int64_t link_carried(struct core *core, uint64_t id, const struct link_traffic *traffic,
                     struct instant now);

/* This fix is still on its way, so put its deadline off. False if the core has given it up. */
bool link_delay_fix(struct core *core, uint64_t id, const char *fix_id, int64_t delay_ms,
                    struct instant now);

/* A pulse came over the link. `counter` rises by one with each that the agent sends. */
void link_pulse(struct core *core, uint64_t id, uint64_t counter, struct instant now);

/* A UDP pulse came, which the adapter found authentic and new. Those go on under the key of a
 * host's latest connection after it has closed, so they are reported by name. */
void link_network_pulse(struct core *core, const char *subcloud, const char *name,
                        const char *network, struct instant now);

/* The agent says what its clock reads. */
void link_clock(struct core *core, uint64_t id, int64_t wall_ms, struct instant now);

/* The answer to ACTION_PROBE. A probe that stands is answered again whenever it has news. */
void link_probe_result(struct core *core, uint64_t id, const struct probe_result *result,
                       struct instant now);

/* The agent has run its standing probes, and the rest of them have no news. */
void link_probe_note(struct core *core, uint64_t id, const struct probe_note *note,
                     struct instant now);

/* The answer to ACTION_FIX or ACTION_ASK_FIX. */
void link_fix_result(struct core *core, uint64_t id, const struct fix_result *result,
                     struct instant now);

/* The answer to ACTION_LEASE. An agent also reports unasked what has become of its latest lease. */
void link_lease_report(struct core *core, uint64_t id, const struct lease_report *report,
                       struct instant now);

/* The agent saw something change that this check looks at. */
void link_noticed_change(struct core *core, uint64_t id, const char *check, struct instant now);

/* The audit that this fix is for, if the link's host is running it; else NULL. What an agent
 * fetches for a fix must be named in that audit's binding. */
const struct audit *link_fix_audit(const struct core *core, uint64_t id, const char *fix_id);

/* Whether the host's pulses are expected on that network. */
bool link_has_network(const struct host *host, const char *network);

/* Whether the host has not been heard since the controller started or stalled, and still has time
 * to reconnect. */
bool link_is_awaited(const struct core *core, const struct host *host);
#endif
