/* A blocking client of the controller's API. It reads its configuration on first use. Given
 * several URLs it finds the leader, and does so again after ERROR_UNAVAILABLE. */
#ifndef CLI_CLIENT_CLIENT_H
#define CLI_CLIENT_CLIENT_H
#include "base/duration.h"
#include "base/json.h"

#define CLIENT_PAGE_ITEMS "1000" /* The most that the API puts in a page. */

struct client;

struct client *client_new(void);
void client_free(struct client *client);

/* Give up on later requests after this long, if that is sooner than their usual timeouts. */
void client_limit_time(struct client *client, int64_t timeout_ms);

/* The URL that answered the latest request, which must have succeeded. */
const char *client_url(const struct client *client);

/* The object that answers a request for `route`, which lies under /api/v1. `body` may be NULL.
 * A problem document becomes `err`, with its pointer. ERROR_UNAVAILABLE means that the controller
 * was not reached or is not ready. */
json_t *client_request(struct client *client, const char *method, const char *route,
                       const json_t *body, struct error *err);

/* As client_request(), with the file at `path` streamed as the body. */
json_t *client_send_file(struct client *client, const char *method, const char *route,
                         const char *path, struct error *err);

/* POST to `route`, and write the body of a good reply to `fd`. */
int client_download(struct client *client, const char *route, int fd, struct error *err);

/* Visit the items of every page of a list. */
int client_each(struct client *client, const char *route, void (*visit)(void *, json_t *item),
                void *context, struct error *err);

/* Visit each line of an event stream. It always fails in the end: as `visit` does, as a request
 * does, or with ERROR_UNAVAILABLE when the stream ends or falls silent. */
typedef int client_line_visitor(void *context, const char *line, struct error *err);
int client_stream(struct client *client, const char *route, client_line_visitor *visit,
                  void *context, struct error *err);

/* Append a query parameter to a route, unless `value` is NULL. */
void route_add_query(struct buf *route, const char *key, const char *value);
#endif
