/* Answers what an agent asks for while it runs a fix: chunks of stored files, and a certificate for
 * a service. An agent gets only what the fix that its own host is running needs. */
#ifndef CONTROLLER_AGENTS_FIX_REQUESTS_H
#define CONTROLLER_AGENTS_FIX_REQUESTS_H
#include "controller/connections/connection.h"
#include "controller/pki/service_ca.h"
#include "core/core.h"
#include "sys/file_store.h"
#include "sys/pool.h"

/* Where the answers come from. All is borrowed. */
struct fix_sources {
    struct core *core;
    const struct service_ca *service_ca;
    struct file_store *files;
    struct pool *file_readers;
};

/* For one agent. Borrows its arguments. Chunks that are still being read when it is freed are
 * dropped. */
struct fix_requests *fix_requests_new(const struct fix_sources *sources,
                                      struct connection *connection);
void fix_requests_free(struct fix_requests *requests);

/* Take a "fetch" or a "sign" message. They fail only if the agent has broken the protocol. */
int fix_requests_fetch(struct fix_requests *requests, const json_t *message, struct error *err);
int fix_requests_sign(struct fix_requests *requests, const json_t *message, struct error *err);
#endif
