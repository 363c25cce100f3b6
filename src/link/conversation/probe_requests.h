/* The probes that the controller has asked for on the present connection, and their answers. Only a
 * check's latest request is answered, and only once. */
#ifndef LINK_CONVERSATION_PROBE_REQUESTS_H
#define LINK_CONVERSATION_PROBE_REQUESTS_H
#include "link/conversation/session_config.h"
#include "link/transport/channel.h"

struct probe_requests {
    json_t *by_check; /* The "probe" messages that have not been answered. */
};

void probe_requests_init(struct probe_requests *requests);
void probe_requests_fini(struct probe_requests *requests);

/* Read a "probe" message and keep it until it is answered. *probe borrows from the message. */
int probe_requests_add(struct probe_requests *requests, json_t *message,
                       struct session_probe *probe, struct error *err);
void probe_requests_forget(struct probe_requests *requests, const char *check);
void probe_requests_forget_all(struct probe_requests *requests);

/* An answer that no request awaits is dropped, and `channel` may then be NULL. */
void probe_requests_answer(struct probe_requests *requests, struct channel *channel,
                           const char *check, uint64_t request, json_t *facts);
void probe_requests_answer_error(struct probe_requests *requests, struct channel *channel,
                                 const char *check, uint64_t request, const char *error_class,
                                 const char *error);

/* Send "changed", which invites the controller to probe this check now. */
void probe_requests_invite(struct channel *channel, const char *check);
#endif
