/* libcurl's multi interface, driven by libevent. */
#include <stdlib.h>

#include "http/client_private.h"
#include "sys/clock.h"

static void drive(struct http_client *client, curl_socket_t fd, int readiness)
{
    int count;
    curl_multi_socket_action(client->multi, fd, readiness, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        char *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        if (message->msg == CURLMSG_DONE)
            call_finish((void *)call, message->data.result);
    }
}

static void socket_ready(evutil_socket_t fd, short what, void *client)
{
    drive(client, fd,
          (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void timer_fired(evutil_socket_t fd, short what, void *client)
{
    (void)fd, (void)what;
    drive(client, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *curl, curl_socket_t fd, int wanted, void *argument, void *old_watch)
{
    (void)curl;
    struct http_client *client = argument;
    if (old_watch)
        event_free(old_watch);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *watch =
        event_new(client->loop, fd, (short)(what | EV_PERSIST), socket_ready, client);
    event_add(watch, NULL);
    curl_multi_assign(client->multi, fd, watch);
    return 0;
}

static int set_timer(CURLM *multi, long delay_ms, void *argument)
{
    (void)multi;
    struct http_client *client = argument;
    struct timeval delay = clock_timeval(delay_ms);
    return delay_ms < 0 ? evtimer_del(client->timer) : evtimer_add(client->timer, &delay);
}

struct http_client *http_client_new(struct event_base *loop, struct error *err)
{
    CURLM *multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;
    if (!multi) {
        error_set(err, "cannot start libcurl");
        return NULL;
    }
    struct http_client *client = NEW(struct http_client);
    client->loop = loop;
    client->multi = multi;
    client->timer = evtimer_new(loop, timer_fired, client);
    list_init(&client->calls);
    list_init(&client->awaiting_store);
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, client);
    return client;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    for (struct list *link; (link = list_pop(&client->calls));)
        http_call_cancel(CONTAINER_OF(link, struct http_call, link));
    pool_free(client->store_thread);
    resolver_free(client->resolver);
    curl_multi_cleanup(client->multi);
    event_free(client->timer);
    X509_STORE_free(client->system_store);
    free(client);
    curl_global_cleanup();
}
