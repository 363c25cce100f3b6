/* The controller's end of the agent protocol, as the rest of the controller sees it. It hands what
 * comes over each connection to a join or to a session, and the core's actions to the sessions. */
#ifndef CONTROLLER_AGENTS_AGENTS_H
#define CONTROLLER_AGENTS_AGENTS_H
#include "api/resources/content_order.h"
#include "controller/connections/connection.h"
#include "controller/pki/authority.h"
#include "controller/pki/service_ca.h"
#include "controller/pulses/pulse_keys.h"
#include "controller/storage/leadership.h"
#include "core/core.h"
#include "sys/file_store.h"
#include "sys/pool.h"

/* All is borrowed. */
struct agents_config {
    struct event_base *loop;
    struct core *core;
    const struct authority *authority;
    const struct service_ca *service_ca;
    struct pulse_keys *pulse_keys;
    struct leadership *leadership; /* NULL with SQLite. */
    const struct addresses *advertised;

    /* These two may be closed once agents_stop() has been called. */
    struct file_store *files;
    struct pool *file_readers;
};

struct agents *agents_new(const struct agents_config *config, struct error *err);

/* Where a listener adds the sockets that it accepts. Borrowed. */
struct connections *agents_connections(const struct agents *agents);

/* Carry out an action that is addressed to a link. */
void agents_act(struct agents *agents, const struct action *action);

/* Ask an agent for the content of files, and take that back; see content_fetcher.h. */
int agents_ask_content(struct agents *agents, struct content_order *order, struct error *err);
void agents_cancel_content(struct agents *agents, const struct content_order *order);

/* Show new connections a fresh certificate of the controller's. */
int agents_renew_server_certificate(struct agents *agents, struct error *err);

/* The authority's roots have changed, so tell the agents. */
void agents_follow_roots(struct agents *agents);

/* Why the host keeps the present phase of a CA rotation from ending, or NULL. */
const char *agents_rotation_blocker(const struct agents *agents, const struct host *host);

/* Shut-down: agents_stop() closes every connection. Call agents_free() once the core has stopped,
 * which answers the joins that it still has. Both accept NULL. */
void agents_stop(struct agents *agents);
void agents_free(struct agents *agents);
#endif
