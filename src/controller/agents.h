/* The controller's end of the agent link: it admits, joins and greets agents, reports what they
 * say to the core, and sends them what the core asks. */
#ifndef CONTROLLER_AGENTS_H
#define CONTROLLER_AGENTS_H
#include <event2/event.h>

#include "controller/daemon.h"
#include "controller/pki/authority.h"
#include "controller/pki/service_ca.h"
#include "controller/pulses/pulse_keys.h"
#include "controller/storage/stored_files.h"
#include "core/core.h"

/* All borrowed. */
struct agents_config {
    struct event_base *loop;
    const struct daemon *daemon;
    struct core *core;
    struct authority *authority;
    const struct service_ca *service_ca;
    struct pulse_keys *pulse_keys;
    struct files *files;    /* To be closed between agents_stop() and agents_free(). */
    size_t connections_max; /* What the open-file limit leaves for agents. */
};

/* Takes over the listening socket. */
struct agents *agents_new(const struct agents_config *config, int listening_fd, struct error *err);

/* Carry out an action that is addressed to a link. */
void agents_act(struct agents *agents, const struct action *action);

/* Show new connections a fresh certificate of our own. */
int agents_renew_own(struct agents *agents, struct error *err);

/* The authority's roots have changed, so tell the agents. */
void agents_review_roots(struct agents *agents);

/* Why the host holds up the present phase of a rotation, or NULL. */
const char *agents_hindrance(const struct agents *agents, const struct host *host);

/* Shut-down: agents_stop() closes every connection; free it once the core has stopped, which
 * answers the joins that it still holds. Both accept NULL. */
void agents_stop(struct agents *agents);
void agents_free(struct agents *agents);
#endif
