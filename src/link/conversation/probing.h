/* Joins the table of requested probes to the connection, to the clock, and to whoever runs them:
 * the session's owner, or for the agent's own certificate the session itself. */
#ifndef LINK_CONVERSATION_PROBING_H
#define LINK_CONVERSATION_PROBING_H
#include "link/conversation/own_certificate.h"
#include "link/conversation/session_config.h"
#include "link/transport/channel.h"

struct probing {
    const struct session_config *config;
    struct probe_requests requests;
    struct own_certificate certificate;
    struct event *timer;
    struct channel *channel; /* NULL between connections. */
};

void probing_init(struct probing *probing, const struct session_config *config);
void probing_fini(struct probing *probing);

/* `channel` is borrowed until the close, which forgets every probe. */
void probing_open(struct probing *probing, struct channel *channel);
void probing_close(struct probing *probing);

/* The check no longer applies. */
void probing_forget(struct probing *probing, const char *check);

/* The facts of the agent's own certificate have changed. */
void probing_notice_certificate(struct probing *probing);
#endif
