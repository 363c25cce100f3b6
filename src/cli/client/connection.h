/* A libcurl handle that is aimed at the leading controller and carries the user's token. Each kind
 * of request sets its own options on the handle, and then has the connection run it. */
#ifndef CLI_CLIENT_CONNECTION_H
#define CLI_CLIENT_CONNECTION_H
#include "base/duration.h"
#include "cli/client/outcome.h"

/* Read the configuration, and choose a controller. *has_warned outlives the connection, so that a
 * command warns only once of a token sent in the clear. */
struct api_connection *api_connection_open(bool *has_warned, struct error *err);
void api_connection_close(struct api_connection *connection); /* Accepts NULL. */

/* Whether a request has failed in such a way that the next should open a new connection. */
bool api_connection_is_stale(const struct api_connection *connection);

const char *api_connection_url(const struct api_connection *connection);
CURL *api_connection_handle(const struct api_connection *connection);

/* The body of the reply so far, and the way to add to it. A request with a write callback of its
 * own returns what api_connection_collect() does for the data that it passes on. */
struct buf *api_connection_reply(struct api_connection *connection);
size_t api_connection_collect(struct api_connection *connection, const char *data, size_t length);

/* Announce the bodies of later requests as raw bytes, or as JSON again. */
void api_connection_send_bytes(struct api_connection *connection, bool is_bytes);

/* Have `show` called as a request's body is sent, until it is replaced by NULL. */
typedef void api_progress(void *context, int64_t sent, int64_t total);
void api_connection_show_progress(struct api_connection *connection, api_progress *show,
                                  void *context);

/* One try, with the options that have been set. The outcome is valid until the next. */
struct transfer_outcome api_connection_transfer(struct api_connection *connection,
                                                const char *route);

/* A request whose body has been set, tried at other controllers where that is safe. */
json_t *api_connection_perform(struct api_connection *connection, const char *method,
                               const char *route, int64_t timeout_ms, struct error *err);
#endif
