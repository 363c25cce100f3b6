/* Joins: a new agent trades a join token for a certificate. Its key is registered first and
 * certified after, so no certificate exists for a join that the store could lose. */
#ifndef CONTROLLER_AGENTS_JOIN_H
#define CONTROLLER_AGENTS_JOIN_H
#include "controller/connections/connection.h"
#include "controller/pki/authority.h"
#include "core/core.h"

/* Borrows its arguments. Free it after the core, which answers the joins that it still has. */
struct joins *joins_new(struct core *core, const struct authority *authority,
                        struct connections *connections);
void joins_free(struct joins *joins);

/* Take a "join" message. The client gets a certificate or a refusal, and is then closed. */
void joins_begin(struct joins *joins, struct connection *connection, const json_t *message);
#endif
