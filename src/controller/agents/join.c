#include "controller/agents/join.h"

#include <stdlib.h>
#include <string.h>

#include "core/plan.h"
#include "sys/pki.h"

/* Far below WRITER_QUEUE_MAX, so that unknown clients cannot crowd out operators. A further join is
 * refused, and its agent tries again. */
#define JOINS_MAX 256

struct joins {
    struct core *core;
    const struct authority *authority;
    struct connections *connections;
    size_t count; /* Of those that the writer has. */
    struct log_limit log;
};

/* A join that the writer has. It may outlive its connection. */
struct pending_join {
    struct write write;
    struct joins *joins;
    uint64_t connection_id;
    struct digest secret;
    EVP_PKEY *key;
    char *host;
    char *asked_subcloud; /* Or NULL. */
    char *subcloud;       /* As the plan decided. */
};

static void pending_join_free(struct pending_join *pending)
{
    pending->joins->count--;
    EVP_PKEY_free(pending->key);
    free(pending->host);
    free(pending->asked_subcloud);
    free(pending->subcloud);
    free(pending);
}

static void refuse(struct joins *joins, struct connection *connection, struct error why)
{
    if (why.kind == ERROR_NOT_FOUND || why.kind == ERROR_CONFLICT)
        why.kind = ERROR_DENIED; /* Asking again would not help. */
    connection_refuse(connection, &joins->log, "a join", &why);
}

static void send_certificate(struct connection *connection, const struct pending_join *pending)
{
    struct error err;
    const struct authority *authority = pending->joins->authority;
    /* The host may have been declared under another spelling, which the agent then takes up. */
    const struct host *host =
        fleet_host(core_fleet(pending->joins->core), pending->subcloud, pending->host, &err);
    X509 *certificate =
        host ? authority_issue_agent(authority, pending->subcloud, host->name, pending->key, &err)
             : NULL;
    if (!certificate) {
        refuse(pending->joins, connection, err);
        return;
    }
    json_t *joined = message_new("joined");
    json_put_text(joined, "subcloud", pending->subcloud);
    json_put_text(joined, "host", host->name);
    authority_add_to_message(authority, certificate, joined);
    connection_send(connection, joined);
    connection_close(connection);
    X509_free(certificate);
}

static int plan(struct write *write, const struct core *core, struct change *change,
                struct error *err)
{
    struct pending_join *pending = CONTAINER_OF(write, struct pending_join, write);
    struct digest key = pki_key_fingerprint(pending->key);
    const struct join join = {.secret_sha256 = pending->secret.hex,
                              .subcloud = pending->asked_subcloud,
                              .host = pending->host,
                              .key = key.hex};
    return plan_join(core, &join, change, &pending->subcloud, err);
}

static void done(struct write *write, const struct error *err)
{
    struct pending_join *pending = CONTAINER_OF(write, struct pending_join, write);
    struct connection *connection =
        connections_find(pending->joins->connections, pending->connection_id);
    if (connection && connection_awaits_join(connection)) {
        if (err)
            refuse(pending->joins, connection, *err);
        else
            send_certificate(connection, pending);
    }
    pending_join_free(pending);
}

static int submit(struct joins *joins, const struct connection *connection, const json_t *message,
                  struct error *err)
{
    const char *secret = json_get_text(message, "secret");
    const char *host = json_get_text(message, "host");
    const char *request = json_get_text(message, "csr");
    if (!secret || !host || !request)
        return error_invalid(err, "a join needs a secret, a host and a csr");
    if (joins->count >= JOINS_MAX)
        return error_as(err, ERROR_UNAVAILABLE, "the controller is busy with other joins");
    EVP_PKEY *key = pki_request_key(request, err);
    if (!key)
        return -1;

    struct pending_join *pending = NEW(struct pending_join);
    *pending = (struct pending_join){
        .write = {.plan = plan, .done = done},
        .joins = joins,
        .connection_id = connection_id(connection),
        .secret = digest_of(secret, strlen(secret)),
        .key = key,
        .host = xstrdup(host),
        .asked_subcloud = xstrdup(json_get_text(message, "subcloud")),
    };
    joins->count++;
    if (writer_submit(joins->core, &pending->write, err) == 0)
        return 0;
    pending_join_free(pending);
    return -1;
}

void joins_begin(struct joins *joins, struct connection *connection, const json_t *message)
{
    struct error why;
    if (submit(joins, connection, message, &why) < 0)
        refuse(joins, connection, why);
    else
        connection_await_join(connection);
}

struct joins *joins_new(struct core *core, const struct authority *authority,
                        struct connections *connections)
{
    struct joins *joins = NEW(struct joins);
    *joins = (struct joins){.core = core, .authority = authority, .connections = connections};
    return joins;
}

void joins_free(struct joins *joins)
{
    free(joins);
}
