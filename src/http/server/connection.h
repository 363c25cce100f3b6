/* The connections of one libmicrohttpd daemon: their deadlines, their suspension, and which of them
 * may be dropped to make room. It knows nothing of the requests on them. */
#ifndef HTTP_SERVER_CONNECTION_H
#define HTTP_SERVER_CONNECTION_H
#include <event2/event.h>
#include <microhttpd.h>

#include "base/list.h"

struct http_connection;

struct http_connections {
    struct event_base *loop;
    struct event *run_timer; /* Borrowed. It runs libmicrohttpd. */
    struct list live;        /* Those not dropped; the one longest without a reply first. */
    size_t count;            /* Of those. */
};

void http_connections_init(struct http_connections *set, struct event_base *loop,
                           struct event *run_timer);
void http_connections_fini(struct http_connections *set); /* After libmicrohttpd has stopped. */

/* Run libmicrohttpd soon. It notices neither a resumed connection nor a closed one by itself. */
void http_connections_wake(struct http_connections *set);

/* The oldest of the connections that are stalled, or of those that are not protected, whichever are
 * more; or NULL. */
struct http_connection *http_connections_find_expendable(struct http_connections *set);

void http_connections_unpark_all(struct http_connections *set);

/* libmicrohttpd has opened a connection, or has closed it. It is the set's throughout. */
struct http_connection *http_connection_opened(struct http_connections *set,
                                               struct MHD_Connection *mhd);
void http_connection_closed(struct http_connection *connection);

/* Drop the connection after this long, in place of any earlier deadline. */
void http_connection_set_deadline(struct http_connection *connection, int64_t delay_ms);
void http_connection_clear_deadline(struct http_connection *connection);

/* A request is over: the connection loses its protection, and has a while to bring the next. */
void http_connection_await_request(struct http_connection *connection);

/* A protected connection is not dropped to make room for another. */
void http_connection_protect(struct http_connection *connection, bool is_protected);

/* A whole reply begins to go out. Until the request is over, the connection is stalled whenever its
 * client has taken none of that for a while. */
void http_connection_await_reading(struct http_connection *connection);
bool http_connection_is_stalled(const struct http_connection *connection);

/* The client may still be sending when the connection closes, so read on for a while then. */
void http_connection_linger_on_close(struct http_connection *connection);

/* Suspend the connection while its reply has nothing to send. Any input from the client drops it.
 * Unparking a connection that is not parked does nothing. */
void http_connection_park(struct http_connection *connection);
void http_connection_unpark(struct http_connection *connection);

void http_connection_drop(struct http_connection *connection);
bool http_connection_is_dropped(const struct http_connection *connection);
#endif
