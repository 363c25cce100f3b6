#include <stdlib.h>
#include <unistd.h>

#include "controller/agents_state.h"

struct agents *agents_new(const struct agents_config *config, int listening_fd, struct error *err)
{
    struct agents *agents = NEW(struct agents);
    agents->config = *config;
    agents->tls = authority_link_context(config->authority, err);
    if (!agents->tls || intake_init(agents, err) < 0) {
        SSL_CTX_free(agents->tls);
        free(agents);
        close(listening_fd);
        return NULL;
    }
    list_init(&agents->strangers);
    renewals_init(agents);
    bulletin_init(agents);
    admission_start(agents, listening_fd);
    return agents;
}

int agents_renew_own(struct agents *agents, struct error *err)
{
    SSL_CTX *tls = authority_link_context(agents->config.authority, err);
    if (!tls)
        return -1;
    SSL_CTX_free(agents->tls); /* Open connections hold references of their own. */
    agents->tls = tls;
    return 0;
}

void agents_act(struct agents *agents, const struct action *action)
{
    struct peer *peer = peer_find(agents, action->link);
    if (peer && peer->state == PEER_ADMITTED)
        talk_act(peer, action);
}

void agents_stop(struct agents *agents)
{
    if (!agents)
        return;
    admission_stop(agents);
    while (agents->peers)
        peer_free(agents->peers);
}

void agents_free(struct agents *agents)
{
    if (!agents)
        return;
    agents_stop(agents);
    intake_fini(agents);
    renewals_fini(agents);
    bulletin_fini(agents);
    SSL_CTX_free(agents->tls);
    free(agents);
}
