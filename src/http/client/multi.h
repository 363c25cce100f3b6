/* libcurl's multi interface, driven by libevent. */
#ifndef HTTP_CLIENT_MULTI_H
#define HTTP_CLIENT_MULTI_H
#include <curl/curl.h>
#include <event2/event.h>

#include "base/error.h"

/* Called from the loop when a handle has ended. It may add and remove any handle. */
typedef void http_multi_done(void *context, CURLcode code);

struct http_multi *http_multi_new(struct event_base *loop, http_multi_done *done,
                                  struct error *err);
void http_multi_free(struct http_multi *multi); /* Remove every handle first. */

/* Start a handle, which stays the caller's. `done` will get `context`. */
int http_multi_add(struct http_multi *multi, CURL *curl, void *context, struct error *err);

/* Harmless for a handle that was never added. */
void http_multi_remove(struct http_multi *multi, CURL *curl);
#endif
