/* The key is registered first and certified after, so no certificate exists for a join that the
 * store could lose. */
#include <stdlib.h>
#include <string.h>

#include "controller/agents_state.h"
#include "core/plan.h"
#include "sys/pki.h"

#define JOINS_MAX 256 /* Far below WRITER_QUEUE_MAX: strangers must not crowd out operators. */

/* It may outlive its connection. */
struct pending_join {
    struct write write;
    struct agents *agents;
    uint64_t peer_id;
    struct digest secret;
    EVP_PKEY *key;
    char *host;
    char *asked_subcloud; /* Or NULL. */
    char *subcloud;       /* As the plan decided. */
};

static void pending_join_free(struct pending_join *pending)
{
    pending->agents->joins--;
    EVP_PKEY_free(pending->key);
    free(pending->host);
    free(pending->asked_subcloud);
    free(pending->subcloud);
    free(pending);
}

static void refuse(struct peer *peer, struct error why)
{
    if (why.kind == ERROR_NOT_FOUND || why.kind == ERROR_CONFLICT)
        why.kind = ERROR_DENIED; /* Asking again would not help. */
    peer_refuse(peer, &peer->agents->logs.join, "a join", &why);
}

static void certify(struct peer *peer, const struct pending_join *pending)
{
    struct error err;
    const struct authority *authority = peer->agents->config.authority;
    /* It may have been declared under another spelling, which the agent then takes up. */
    const struct host *host =
        fleet_host(&peer->agents->config.core->fleet, pending->subcloud, pending->host, &err);
    X509 *certificate =
        host ? authority_issue_agent(authority, pending->subcloud, host->name, pending->key, &err)
             : NULL;
    if (!certificate) {
        refuse(peer, err);
        return;
    }
    json_t *joined = message_new("joined");
    json_put_text(joined, "subcloud", pending->subcloud);
    json_put_text(joined, "host", host->name);
    authority_enclose(authority, certificate, joined);
    channel_send(peer->channel, joined);
    peer_enter(peer, PEER_PARTING);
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
    struct peer *peer = peer_find(pending->agents, pending->peer_id);
    if (peer && peer->state == PEER_JOINING) {
        if (err)
            refuse(peer, *err);
        else
            certify(peer, pending);
    }
    pending_join_free(pending);
}

static int submit(struct peer *peer, const json_t *message, struct error *err)
{
    struct agents *agents = peer->agents;
    const char *secret = json_get_text(message, "secret");
    const char *host = json_get_text(message, "host");
    const char *request = json_get_text(message, "csr");
    if (!secret || !host || !request)
        return error_invalid(err, "a join needs a secret, a host and a csr");
    if (agents->joins >= JOINS_MAX)
        return error_as(err, ERROR_UNAVAILABLE, "the controller is busy with other joins");
    EVP_PKEY *key = pki_request_key(request, err);
    if (!key)
        return -1;

    struct pending_join *pending = NEW(struct pending_join);
    *pending = (struct pending_join){
        .write = {.plan = plan, .done = done},
        .agents = agents,
        .peer_id = peer->id,
        .secret = digest_of(secret, strlen(secret)),
        .key = key,
        .host = xstrdup(host),
        .asked_subcloud = xstrdup(json_get_text(message, "subcloud")),
    };
    agents->joins++;
    if (writer_submit(agents->config.core, &pending->write, err) == 0)
        return 0;
    pending_join_free(pending);
    return -1;
}

int join_begin(void *context, json_t *message, struct error *err)
{
    struct peer *peer = context;
    struct error why;
    if (talk_check_protocol(message, err) < 0)
        return -1;
    if (submit(peer, message, &why) < 0)
        refuse(peer, why);
    else
        peer_enter(peer, PEER_JOINING);
    return 0;
}
