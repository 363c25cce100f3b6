/* What the files of the client share. Commands include client.h instead. */
#ifndef CLI_CLIENT_CLIENT_STATE_H
#define CLI_CLIENT_CLIENT_STATE_H
#include "cli/client/client.h"
#include "cli/client/endpoint.h"
#include "cli/client/survey.h"

struct client {
    struct config config;
    CURL *curl; /* NULL until the first request. */
    struct curl_slist *headers, *file_headers;
    struct endpoint endpoint;
    size_t place;         /* Of its URL, among those configured. */
    struct survey survey; /* If there are several. */
    bool is_stale;        /* The next request must look for the leader again. */
    int64_t look_ms;      /* When to see whether another has taken over. */
    bool has_warned;
    int64_t timeout_ms;
    struct buf reply;
    char curl_error[CURL_ERROR_SIZE];
};

/* client.c */

int client_connect_once(struct client *client, struct error *err);
void client_disconnect(struct client *client);

/* A write callback for libcurl. `context` is the buffer. */
size_t client_collect(char *data, size_t size, size_t count, void *context);
void client_watch_progress(struct client *client, curl_xferinfo_callback watch, void *context);

/* One try, with the options that have been set. */
CURLcode client_transfer(struct client *client, const char *route);

/* A request whose body has been set, tried at other controllers where that is safe. */
json_t *client_perform(struct client *client, const char *method, const char *route,
                       int64_t timeout_ms, struct error *err);

/* client_leader.c */

int client_aim_at_leader(struct client *client, struct error *err);

/* A leader that froze or lost power closes no connection. So this progress callback, whose
 * `context` is the client, ends a transfer once another has taken over. Begin before each. */
void client_begin_watch(struct client *client);
int client_watch_for_successor(void *context, curl_off_t to_receive, curl_off_t received,
                               curl_off_t to_send, curl_off_t sent);

/* Whether to repeat a request that failed, at the controller that we are now aimed at. */
bool client_turn_to_another(struct client *client, CURLcode code, bool changes, struct error *err);

/* client_outcome.c */

/* For a transfer that ended with CURLE_OK, and for one that did not. */
json_t *client_read_reply(struct client *client, struct error *err);
int client_explain_failure(struct client *client, CURLcode code, bool changes, struct error *err);
#endif
