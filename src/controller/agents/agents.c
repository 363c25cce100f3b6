#include "controller/agents/agents.h"

#include <stdlib.h>

#include "controller/agents/agent_session.h"
#include "controller/agents/join.h"
#include "core/link.h"
#include "sys/pki.h"

struct agents {
    struct core *core;
    const struct authority *authority;
    struct connections *connections;
    struct joins *joins;
    struct agent_session_config sessions; /* Its `renewals` and `address_list` are owned. */
    struct log_limit hello_log;
};

/* A client's first message, while it is being handled. */
struct introduction {
    struct agents *agents;
    struct connection *connection;
};

static int check_protocol(const json_t *message, struct error *err)
{
    /* A newer agent is let in: the welcome tells it which version to fall back to. */
    if (json_get_int(message, "protocol", 0) >= PROTOCOL_VERSION)
        return 0;
    return error_invalid(err, "this controller speaks protocol version %d; upgrade the agent",
                         PROTOCOL_VERSION);
}

static int on_hello(void *context, json_t *message, struct error *err)
{
    const struct introduction *introduction = context;
    struct agents *agents = introduction->agents;
    struct error why;
    if (check_protocol(message, err) < 0)
        return -1;
    if (agent_session_open(&agents->sessions, introduction->connection, message, &why) < 0)
        connection_refuse(introduction->connection, &agents->hello_log, "an agent", &why);
    return 0;
}

static int on_join(void *context, json_t *message, struct error *err)
{
    const struct introduction *introduction = context;
    if (check_protocol(message, err) < 0)
        return -1;
    joins_begin(introduction->agents->joins, introduction->connection, message);
    return 0;
}

/* Only the key is judged. A certificate that has expired, or whose root has been rotated out, would
 * be renewed at a hello, so it does not keep the host from coming back. */
static int authenticate(const struct core *core, X509 *certificate, struct error *err)
{
    struct agent_name name;
    if (!certificate)
        return error_as(err, ERROR_DENIED, "it needs a client certificate: join first");
    if (authority_read_name(certificate, &name, err) < 0)
        return -1;
    struct digest key = pki_certificate_key_fingerprint(certificate);
    const struct hello hello = {.subcloud = name.subcloud, .host = name.host, .key = key.hex};
    return link_authenticate(core, &hello, err) ? 0 : -1;
}

/* A side connection asks only whether a new connection gets through. It is never admitted, so the
 * host's link and its history know nothing of it. */
static int on_reach(void *context, json_t *message, struct error *err)
{
    const struct introduction *introduction = context;
    struct agents *agents = introduction->agents;
    struct connection *connection = introduction->connection;
    struct error why;
    if (check_protocol(message, err) < 0)
        return -1;
    if (authenticate(agents->core, connection_certificate(connection), &why) < 0) {
        connection_refuse(connection, &agents->hello_log, "a side connection", &why);
        return 0;
    }
    json_t *reached = message_new("reached");
    json_put_int(reached, "epoch", (int64_t)core_epoch(agents->core));
    connection_send(connection, reached);
    connection_close(connection);
    return 0;
}

static int on_introduction(void *agents, struct connection *connection, const struct frame *frame,
                           struct error *err)
{
    static const struct message_handler handlers[] = {
        {"hello", on_hello}, {"join", on_join}, {"reach", on_reach}, {0}};
    return message_dispatch(handlers, frame, &(struct introduction){agents, connection}, err);
}

static const struct connection_handler connection_handler = {
    .introduction = on_introduction,
    .message = agent_session_take_message,
    .pulse = agent_session_take_pulse,
    .traffic = agent_session_take_traffic,
    .failed = agent_session_fail,
    .freed = agent_session_free,
};

struct agents *agents_new(const struct agents_config *config, struct error *err)
{
    SSL_CTX *tls = authority_link_context(config->authority, err);
    if (!tls)
        return NULL;
    struct agents *agents = NEW(struct agents);
    agents->connections = connections_new(config->loop, tls, &connection_handler, agents, err);
    if (!agents->connections) {
        free(agents);
        return NULL;
    }
    agents->core = config->core;
    agents->authority = config->authority;
    agents->joins = joins_new(config->core, config->authority, agents->connections);
    agents->sessions = (struct agent_session_config){
        .loop = config->loop,
        .core = config->core,
        .authority = config->authority,
        .pulse_keys = config->pulse_keys,
        .renewals = cert_renewals_new(config->loop, config->core, config->authority),
        .address_list = address_list_new(config->loop, config->leadership, config->advertised),
        .fix_sources = {.core = config->core,
                        .service_ca = config->service_ca,
                        .files = config->files,
                        .file_readers = config->file_readers},
    };
    return agents;
}

struct connections *agents_connections(const struct agents *agents)
{
    return agents->connections;
}

void agents_act(struct agents *agents, const struct action *action)
{
    const struct connection *connection = connections_find(agents->connections, action->link);
    if (connection && connection_is_admitted(connection))
        agent_session_act(connection_context(connection), action);
}

int agents_ask_content(struct agents *agents, struct content_order *order, struct error *err)
{
    const struct connection *connection = connections_find(agents->connections, order->link_id);
    if (!connection || !connection_is_admitted(connection))
        return error_as(err, ERROR_UNAVAILABLE, "the connection to its agent has just been lost");
    return content_fetcher_ask(agent_session_content_fetcher(connection_context(connection)), order,
                               err);
}

void agents_cancel_content(struct agents *agents, const struct content_order *order)
{
    const struct connection *connection = connections_find(agents->connections, order->link_id);
    if (connection)
        content_fetcher_cancel(agent_session_content_fetcher(connection_context(connection)),
                               order);
}

int agents_renew_server_certificate(struct agents *agents, struct error *err)
{
    SSL_CTX *tls = authority_link_context(agents->authority, err);
    if (!tls)
        return -1;
    connections_set_tls(agents->connections, tls);
    return 0;
}

void agents_follow_roots(struct agents *agents)
{
    cert_renewals_follow_roots(agents->sessions.renewals);
}

const char *agents_rotation_blocker(const struct agents *agents, const struct host *host)
{
    const struct connection *connection =
        host->link ? connections_find(agents->connections, host->link->id) : NULL;
    if (!connection)
        return rotation_blocker(agents->core, host, NULL);
    struct agent_trust progress =
        cert_renewal_progress(agent_session_renewal(connection_context(connection)));
    return rotation_blocker(agents->core, host, &progress);
}

void agents_stop(struct agents *agents)
{
    if (agents)
        connections_close_all(agents->connections);
}

void agents_free(struct agents *agents)
{
    if (!agents)
        return;
    connections_free(agents->connections);
    joins_free(agents->joins);
    cert_renewals_free(agents->sessions.renewals);
    address_list_free(agents->sessions.address_list);
    free(agents);
}
