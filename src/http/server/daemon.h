/* One libmicrohttpd daemon on the event loop. It listens on nothing, and serves the sockets that it
 * is given. */
#ifndef HTTP_SERVER_DAEMON_H
#define HTTP_SERVER_DAEMON_H
#include <sys/socket.h>

#include "http/server/config.h"
#include "http/server/connection.h"

/* `config` is copied. With `loopback_names_only`, a request for any other Host is refused. */
struct http_daemon *http_daemon_new(const struct http_server_config *config,
                                    bool loopback_names_only, struct error *err);

/* Sends the replies that fit in the sockets, and ends every exchange. */
void http_daemon_free(struct http_daemon *daemon);

/* Takes over the connected socket, even on failure. */
bool http_daemon_serve(struct http_daemon *daemon, int fd, const struct sockaddr *peer,
                       socklen_t length);

/* Do the work that is ready, without waiting for the loop. */
void http_daemon_run(struct http_daemon *daemon);

/* Whether another run has work to do at once. It is for a caller whose loop does not turn. */
bool http_daemon_has_work(struct http_daemon *daemon);

struct http_connections *http_daemon_connections(struct http_daemon *daemon);
#endif
