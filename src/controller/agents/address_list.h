/* Tells agents where the controllers are, so that they can find one that came after they joined. */
#ifndef CONTROLLER_AGENTS_ADDRESS_LIST_H
#define CONTROLLER_AGENTS_ADDRESS_LIST_H
#include "controller/connections/connection.h"
#include "controller/storage/leadership.h"

/* Borrows its arguments. `leadership` is NULL with SQLite, and the list is then empty. Free the
 * list after its subscribers. */
struct address_list *address_list_new(struct event_base *loop, struct leadership *leadership,
                                      const struct addresses *advertised);
void address_list_free(struct address_list *list);

/* Keep an agent's copy of the list up to date. Call it after the welcome. Returns NULL if `hello`
 * is from a release of the agent that takes no list. */
struct address_subscriber *address_list_subscribe(struct address_list *list,
                                                  struct connection *connection,
                                                  const json_t *hello);
void address_list_unsubscribe(struct address_subscriber *subscriber); /* Accepts NULL. */
#endif
