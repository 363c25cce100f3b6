/* Watches many sockets for input, in an epoll set of its own, and has them read in batches. Left to
 * the event loop, a large fleet would wake it for every pulse, which costs more than the pulse; and
 * when all agents answer at once, thousands would be read before the API had its next turn. */
#ifndef CONTROLLER_CONNECTIONS_BATCH_READER_H
#define CONTROLLER_CONNECTIONS_BATCH_READER_H
#include <event2/event.h>
#include <stdbool.h>

#include "base/error.h"

/* `serve` is called with the context of each socket that has input. It may remove that socket and
 * free its context, but no other. */
struct batch_reader *batch_reader_new(struct event_base *loop, void (*serve)(void *context),
                                      struct error *err);
void batch_reader_free(struct batch_reader *reader);

/* Returns false if the kernel has no room for the socket. */
bool batch_reader_add(struct batch_reader *reader, int fd, void *context);

/* Call it before closing the socket. It is harmless for one that was never added. */
void batch_reader_remove(struct batch_reader *reader, int fd);

/* Say how many sockets the owner has. With many, the reader pauses to let batches gather. */
void batch_reader_set_load(struct batch_reader *reader, size_t sockets);
#endif
