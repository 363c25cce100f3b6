/* Agents' TLS connections, from the handshake to the close: their deadlines, their frames, and when
 * they are read. Nothing here knows the core or what a message means, which is left to a handler.
 *
 * A connection is unadmitted before its hello has been accepted, and again once it is closing. An
 * unadmitted connection always has a deadline. */
#ifndef CONTROLLER_CONNECTIONS_CONNECTION_H
#define CONTROLLER_CONNECTIONS_CONNECTION_H
#include "base/log.h"
#include "link/transport/channel.h"

struct connection;

/* No function here frees a connection while its handler is being called. Where a handler fails, the
 * connection ends: with a goodbye for ERROR_INVALID, and else at once. */
struct connection_handler {
    /* A message has come from a client that has yet to say who it is. The handler answers with
     * connection_admit(), connection_await_join() or a refusal, or leaves it to its deadline. */
    int (*introduction)(void *context, struct connection *connection, const struct frame *frame,
                        struct error *err);

    /* The rest are for admitted connections, and take the `context` of connection_admit(). */
    int (*message)(void *context, const struct frame *frame, struct error *err);
    void (*pulse)(void *context, uint64_t counter);

    /* A read is over. Returns how long to leave the connection unread, which is usually 0. */
    int64_t (*traffic)(void *context, const struct channel_traffic *traffic);

    /* The connection has broken, or the agent has broken the protocol. */
    void (*failed)(void *context, const struct error *why);

    /* The connection is being freed, for whatever reason. This is the last call. */
    void (*freed)(void *context);
};

/* All of a controller's connections. Takes over `tls`, also if it fails, and borrows the rest. */
struct connections *connections_new(struct event_base *loop, SSL_CTX *tls,
                                    const struct connection_handler *handler, void *context,
                                    struct error *err);
void connections_free(struct connections *connections);

/* Use `tls`, which is taken over, for connections from now on. */
void connections_set_tls(struct connections *connections, SSL_CTX *tls);

/* Take over a socket that has just been accepted. Connections get ids from 1, each only once. */
void connections_add(struct connections *connections, int fd);

/* NULL if it has been freed. Work that completes later keeps the id, and not the pointer. */
struct connection *connections_find(const struct connections *connections, uint64_t id);

/* Free them all, with no goodbye and no call of `failed`. */
void connections_close_all(struct connections *connections);

size_t connections_count(const struct connections *connections);
size_t connections_unadmitted_count(const struct connections *connections);

/* Whether unadmitted connections had more work than the last turn of the loop had time for. */
bool connections_are_backlogged(const struct connections *connections);

/* Free the oldest unadmitted connection, if it has been so for `age_ms`. Returns whether it did. */
bool connections_evict_unadmitted(struct connections *connections, int64_t age_ms);

uint64_t connection_id(const struct connection *connection);
const char *connection_address(const struct connection *connection); /* The client's IP address. */
X509 *connection_certificate(const struct connection *connection);   /* Borrowed, or NULL. */
int connection_datagram_key(const struct connection *connection, struct datagram_key *key,
                            struct error *err);

/* The client's join is being recorded. Whatever else it sends is ignored. */
void connection_await_join(struct connection *connection);
bool connection_awaits_join(const struct connection *connection);

/* Let the agent in. The connection has no deadline from now on: the core ends a silent link. */
void connection_admit(struct connection *connection, void *context);
bool connection_is_admitted(const struct connection *connection);

/* As given to connection_admit(), or NULL if the connection has never been admitted. */
void *connection_context(const struct connection *connection);

/* Three ways to close: after what is queued; after a goodbye as well; and with a line in the log
 * too, which says that `what` was refused. The connection is freed later, from the loop. */
void connection_close(struct connection *connection);
void connection_dismiss(struct connection *connection, const struct error *why);
void connection_refuse(struct connection *connection, struct log_limit *log, const char *what,
                       const struct error *why);

/* These are as their namesakes in link/transport/channel.h. */
bool connection_send(struct connection *connection, json_t *message);
bool connection_send_latest(struct connection *connection, const char *subject, json_t *message);
void connection_send_chunk(struct connection *connection, const struct chunk *chunk);
bool connection_is_sending(const struct connection *connection, const char *subject);
void connection_pace(struct connection *connection);
bool connection_is_paced(const struct connection *connection);
#endif
