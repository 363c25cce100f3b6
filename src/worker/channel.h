/* Sending the agent the messages of probes/worker_protocol.h. */
#ifndef WORKER_CHANNEL_H
#define WORKER_CHANNEL_H
#include "base/json.h"

/* Send one line, and take over `message`. Returns -1 if the agent has gone. */
int channel_send(json_t *message);

/* The message for a probe that gave no facts, or for a task that could not be started. */
json_t *channel_failure(const char *error_class, const char *text);
#endif
