/* One admitted agent, from its hello on: turns its messages into calls to the core, and the core's
 * actions into messages. Renewals, the address list, fixes and fetching content each have a module
 * below this one. */
#ifndef CONTROLLER_AGENTS_AGENT_SESSION_H
#define CONTROLLER_AGENTS_AGENT_SESSION_H
#include "controller/agents/address_list.h"
#include "controller/agents/cert_renewal.h"
#include "controller/agents/content_fetcher.h"
#include "controller/agents/fix_requests.h"
#include "controller/pulses/pulse_keys.h"

struct agent_session;

/* What all sessions use. All is borrowed, and must outlast them. */
struct agent_session_config {
    struct event_base *loop;
    struct core *core;
    const struct authority *authority;
    struct pulse_keys *pulse_keys;
    struct cert_renewals *renewals;
    struct address_list *address_list;
    struct fix_sources fix_sources;
};

/* Take a "hello" message. If the core accepts the agent, the connection is admitted with a new
 * session, which the caller frees when the connection is freed. An agent whose certificate is no
 * longer valid gets another and is dismissed instead. On failure the caller refuses the agent. */
int agent_session_open(const struct agent_session_config *config, struct connection *connection,
                       const json_t *message, struct error *err);

/* What the connection reports, as in struct connection_handler. `context` is the session. */
int agent_session_take_message(void *context, const struct frame *frame, struct error *err);
void agent_session_take_pulse(void *context, uint64_t counter);
int64_t agent_session_take_traffic(void *context, const struct channel_traffic *traffic);
void agent_session_fail(void *context, const struct error *why);
void agent_session_free(void *context);

/* Carry out an action that is addressed to this agent's link. */
void agent_session_act(struct agent_session *session, const struct action *action);

const struct cert_renewal *agent_session_renewal(const struct agent_session *session);
struct content_fetcher *agent_session_content_fetcher(const struct agent_session *session);
#endif
