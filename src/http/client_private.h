/* Shared by the client's files: libcurl on the loop in client.c, one call in client_call.c, URLs in
 * client_url.c, kept connections in client_line.c, and the slow things that a call waits for in
 * client_prepare.c. */
#ifndef HTTP_CLIENT_PRIVATE_H
#define HTTP_CLIENT_PRIVATE_H
#include <curl/curl.h>
#include <openssl/x509_vfy.h>

#include "http/client.h"
#include "sys/pool.h"
#include "sys/resolver.h"

struct http_client {
    struct event_base *loop;
    CURLM *multi;
    struct event *timer;
    struct list calls;

    /* Each pointer is NULL until a call needs it. */
    struct resolver *resolver;
    X509_STORE *system_store;
    bool system_store_is_loaded;
    struct pool *store_thread;
    struct job store_job;
    struct list awaiting_store;
};

struct http_call {
    struct http_client *client;
    struct list link;
    http_done *done;
    void *context;

    char *address; /* HOST:PORT */
    bool needs_lookup, needs_system_store;
    struct lookup lookup;
    struct list store_link;
    X509_STORE *trusted;

    CURL *curl;
    struct curl_slist *headers, *resolved, *detour;
    char *kept_header;
    curl_mime *form;
    FILE *upload;
    struct event *deadline;
    int64_t timeout_ms;
    size_t head_bytes, reply_bytes, reply_bytes_max;
    bool discard_reply;
    int socket_errno; /* Why the last socket could not be made, or 0. */
    struct http_response response;
    char curl_error[CURL_ERROR_SIZE];
};

/* Check the URL and give it to libcurl; note the call's `address` and what it needs. */
int call_read_url(struct http_call *call, const struct http_request *request, struct error *err);

/* Use the request's line, or a connection of its own. Its address and trust must be set. */
void call_choose_connection(struct http_call *call, const struct http_request *request);

/* Wait for the next thing that the call needs, or hand it to libcurl. */
int call_advance(struct http_call *call, struct error *err);
void call_stop_waiting(struct http_call *call);

/* Each ends the call and tells its owner. */
void call_finish(struct http_call *call, CURLcode code);
void call_fail(struct http_call *call, const struct error *err);
#endif
