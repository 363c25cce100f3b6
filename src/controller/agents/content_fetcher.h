/* Fetches the content of a host's files for `muster diff`. It asks as for a probe, under names that
 * no check can have, and the answers never reach the core, so nothing keeps or logs them. */
#ifndef CONTROLLER_AGENTS_CONTENT_FETCHER_H
#define CONTROLLER_AGENTS_CONTENT_FETCHER_H
#include "api/resources/content_order.h"
#include "controller/connections/connection.h"
#include "core/link.h"

/* One for each admitted connection, which it borrows. Freeing it fails the orders that it has. */
struct content_fetcher *content_fetcher_new(struct event_base *loop, struct connection *connection);
void content_fetcher_free(struct content_fetcher *fetcher);

/* Fails with ERROR_UNAVAILABLE if the host has too many orders already. */
int content_fetcher_ask(struct content_fetcher *fetcher, struct content_order *order,
                        struct error *err);

/* Drop an order, which is then never answered, and have the agent stop its work on it. */
void content_fetcher_cancel(struct content_fetcher *fetcher, const struct content_order *order);

/* Returns false if the result is a check's, and so for the core. */
bool content_fetcher_take_result(struct content_fetcher *fetcher,
                                 const struct probe_result *result);
#endif
