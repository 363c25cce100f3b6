/* An HTTP client on the event loop, which it never blocks. It follows no redirect and uses no
 * proxy. Each call has a connection of its own, so each sees the peer's present certificate, unless
 * it is given a keep-alive. */
#ifndef HTTP_CLIENT_H
#define HTTP_CLIENT_H
#include <event2/event.h>

#include "http/client/request.h"
#include "http/client/url.h"

#define HTTP_CALL_FILES 2 /* A call may try IPv6 and IPv4 at once. */

/* Exactly one of `response` and `err` is given, and only for the time of the call. The error is
 * ERROR_UNAVAILABLE if the peer was not reached or was too slow, ERROR_INVALID if the request's
 * PEM is unusable, and otherwise ERROR_FAILED. Its text holds no credentials. */
typedef void http_done(void *context, const struct http_response *response,
                       const struct error *err);

/* The process must survive SIGPIPE. */
struct http_client *http_client_new(struct event_base *loop, struct error *err);

/* Cancels every call. Accepts NULL. */
void http_client_free(struct http_client *client);

/* Returns NULL if the call cannot start, as for a bad URL. Otherwise `done` is called once, later;
 * it may start and cancel other calls. The client owns the call, which is gone when `done` runs.
 * The caller bounds how many it has out. */
struct http_call *http_call_start(struct http_client *client, const struct http_request *request,
                                  http_done *done, void *context, struct error *err);

/* Say what the call still waits for: "no answer from 192.0.2.1:443". */
void http_call_describe_wait(const struct http_call *call, struct error *err);

/* `done` will not be called. Accepts NULL. */
void http_call_cancel(struct http_call *call);
#endif
