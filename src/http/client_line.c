/* A line is a connection cache of its own, which is emptied before it could hold a second one. */
#include <stdlib.h>

#include "http/client_private.h"

void http_keepalive_fini(struct http_keepalive *line)
{
    curl_share_cleanup(line->cache);
    X509_STORE_free(line->trusted);
    free(line->address);
    *line = (struct http_keepalive){0};
}

static void line_open(struct http_keepalive *line, const struct http_call *call)
{
    *line = (struct http_keepalive){.cache = curl_share_init(), .address = xstrdup(call->address)};
    if (!line->cache || curl_share_setopt(line->cache, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT))
        abort(); /* Out of memory. */
    if (call->trusted && X509_STORE_up_ref(call->trusted))
        line->trusted = call->trusted;
}

void call_choose_connection(struct http_call *call, const struct http_request *request)
{
    struct http_keepalive *line = request->keepalive;
    /* libcurl sends a request again if a kept connection breaks, which only a read can bear. */
    bool keeps = line && !request->method && !request->body && !request->upload;
    /* It compares every TLS setting before it reuses a connection, but cannot see `trusted`. */
    if (line &&
        (!keeps || !text_equal(line->address, call->address) || line->trusted != call->trusted))
        http_keepalive_fini(line);
    if (!keeps) {
        curl_easy_setopt(call->curl, CURLOPT_FORBID_REUSE, 1L);
        return;
    }
    if (!line->cache)
        line_open(line, call);
    curl_easy_setopt(call->curl, CURLOPT_SHARE, line->cache);
}
