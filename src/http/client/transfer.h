/* One request as a libcurl handle: its options, the reply that it gathers, and words for its
 * failure. Whoever owns a transfer runs its handle, and keeps its deadline. */
#ifndef HTTP_CLIENT_TRANSFER_H
#define HTTP_CLIENT_TRANSFER_H
#include <curl/curl.h>

#include "http/client/request.h"
#include "http/client/url.h"
#include "sys/resolver.h"

/* Returns NULL for a bad URL, header or upload. */
struct http_transfer *http_transfer_new(const struct http_request *request, struct error *err);
void http_transfer_free(struct http_transfer *transfer);

CURL *http_transfer_handle(const struct http_transfer *transfer);
const struct http_destination *http_transfer_destination(const struct http_transfer *transfer);

/* Before the handle runs: give it the CAs that its request did not name, and the addresses of a
 * destination that needs a look-up. The transfer borrows `store`. */
void http_transfer_use_system_cas(struct http_transfer *transfer, X509_STORE *store);
void http_transfer_use_addresses(struct http_transfer *transfer, const struct resolved *resolved);

/* Whether any of the reply's body has come. */
bool http_transfer_has_body(const struct http_transfer *transfer);

/* The handle has ended with `code`. On success the caller frees the members of *response. */
int http_transfer_finish(struct http_transfer *transfer, CURLcode code,
                         struct http_response *response, struct error *err);
#endif
