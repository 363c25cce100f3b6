#include "http/client/multi.h"

#include <stdlib.h>

#include "base/mem.h"
#include "sys/clock.h"

struct http_multi {
    struct event_base *loop;
    CURLM *handle;
    struct event *timer;
    http_multi_done *done;
};

static void drive(struct http_multi *multi, curl_socket_t fd, int readiness)
{
    int count;
    curl_multi_socket_action(multi->handle, fd, readiness, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(multi->handle, &count));) {
        char *context = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &context);
        if (message->msg == CURLMSG_DONE)
            multi->done(context, message->data.result);
    }
}

static void socket_ready(evutil_socket_t fd, short what, void *multi)
{
    drive(multi, fd,
          (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void timer_fired(evutil_socket_t fd, short what, void *multi)
{
    (void)fd, (void)what;
    drive(multi, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *curl, curl_socket_t fd, int wanted, void *argument, void *old_watch)
{
    (void)curl;
    struct http_multi *multi = argument;
    if (old_watch)
        event_free(old_watch);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *watch =
        event_new(multi->loop, fd, (short)(what | EV_PERSIST), socket_ready, multi);
    event_add(watch, NULL);
    curl_multi_assign(multi->handle, fd, watch);
    return 0;
}

static int set_timer(CURLM *handle, long delay_ms, void *argument)
{
    (void)handle;
    struct http_multi *multi = argument;
    struct timeval delay = clock_timeval(delay_ms);
    return delay_ms < 0 ? evtimer_del(multi->timer) : evtimer_add(multi->timer, &delay);
}

struct http_multi *http_multi_new(struct event_base *loop, http_multi_done *done, struct error *err)
{
    CURLM *handle = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;
    if (!handle) {
        error_set(err, "cannot start libcurl");
        return NULL;
    }
    struct http_multi *multi = NEW(struct http_multi);
    multi->loop = loop;
    multi->handle = handle;
    multi->timer = evtimer_new(loop, timer_fired, multi);
    multi->done = done;
    curl_multi_setopt(handle, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(handle, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(handle, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(handle, CURLMOPT_TIMERDATA, multi);
    return multi;
}

void http_multi_free(struct http_multi *multi)
{
    curl_multi_cleanup(multi->handle);
    event_free(multi->timer);
    free(multi);
    curl_global_cleanup();
}

int http_multi_add(struct http_multi *multi, CURL *curl, void *context, struct error *err)
{
    curl_easy_setopt(curl, CURLOPT_PRIVATE, context);
    CURLMcode code = curl_multi_add_handle(multi->handle, curl);
    return code == CURLM_OK ? 0 : error_set(err, "libcurl: %s", curl_multi_strerror(code));
}

void http_multi_remove(struct http_multi *multi, CURL *curl)
{
    curl_multi_remove_handle(multi->handle, curl);
}
