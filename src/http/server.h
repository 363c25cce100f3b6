/* An HTTP/1.1 server on the event loop. It shows the handler each request's head before it reads
 * any of the body, and puts an absolute deadline on every phase of a connection. */
#ifndef HTTP_SERVER_H
#define HTTP_SERVER_H
#include "http/server/config.h"
#include "http/server/exchange.h"

/* Takes over the listening socket, even on failure. */
struct http_server *http_server_new(const struct http_server_config *config, int listening_fd,
                                    struct error *err);

/* Sends the replies that fit in the sockets, and ends every exchange. Accepts NULL. */
void http_server_free(struct http_server *server);

/* A successor to `server` with another certificate, since libmicrohttpd cannot change one. The
 * successor takes the new connections, and `server` only finishes those that it has. */
struct http_server *http_server_succeed(struct http_server *server, const char *certificate,
                                        const char *key, struct error *err);
bool http_server_is_succeeded(const struct http_server *server);

size_t http_server_connections(const struct http_server *server);
#endif
