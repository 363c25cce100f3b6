#include "controller/alertmanager.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "sys/clock.h"

#define QUEUE_MAX 20000
#define BATCH_MAX 200 /* Of raises and clears, and again of repeats. */
#define REQUEST_TIMEOUT_MS (10 * SECOND_MS)
#define REPLY_BYTES_MAX ((size_t)256 * 1024)
#define RETRY_MIN_MS 250
#define RETRY_MAX_MS (10 * SECOND_MS)
#define COMPLAINT_PAUSE_MS MINUTE_MS

/* A raise or a clear. */
struct notice {
    json_t *alarm;
    int64_t cleared_wall_ms; /* 0 for a raise. */
    struct list link;
};

struct alertmanager {
    struct alertmanager_config config;
    char *url;
    struct receiver_vitals vitals; /* Its `queued` counts both lists. */
    struct list waiting;
    struct list batch; /* Taken from `waiting`, and kept until the receiver has answered. */

    /* A round repeats every active alarm, a slice with each request. */
    char *round_after; /* The key that it has come to; NULL between rounds. */
    int64_t round_began_ms;
    bool round_wanted; /* Without waiting for its time: the receiver may lack something. */

    struct event *timer;
    struct http_call *call; /* One at a time, which keeps the order. */
    size_t alerts_sent;
    int64_t retry_ms;
    bool complained;
    int64_t quiet_until_ms;
};

char *alertmanager_name(const char *url, struct error *err)
{
    char *name = http_url_public(url, err);
    if (!name)
        return NULL;
    /* A password with a slash in it would pass for a path, and be logged. */
    if (strpbrk(url, "?#") || strchr(name, '@')) {
        error_invalid(err, "write the URL as http[s]://[USER:PASSWORD@]HOST:PORT[/PREFIX], with "
                           "any / ? # @ in the password percent-encoded");
        free(name);
        return NULL;
    }
    size_t length = strlen(name);
    if (name[length - 1] == '/')
        name[length - 1] = '\0';
    return name;
}

static void wake_in(struct alertmanager *receiver, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    evtimer_add(receiver->timer, &delay);
}

static size_t discard(struct alertmanager *receiver, struct list *notices, size_t limit)
{
    size_t count = 0;
    for (struct list *link; count < limit && (link = list_pop(notices)); count++) {
        struct notice *notice = CONTAINER_OF(link, struct notice, link);
        json_decref(notice->alarm);
        free(notice);
    }
    receiver->vitals.queued -= count;
    return count;
}

/* Labels are an alert's identity, so the reason, which changes, is an annotation. */
static void add_alert(json_t *alerts, const json_t *alarm, int64_t ends_wall_ms)
{
    struct error ignored;
    int64_t raised_wall_ms = ends_wall_ms;
    time_parse(json_get_text_or(alarm, "raised_at", ""), &raised_wall_ms, &ignored);
    json_t *labels =
        json_pack("{ss ss ss ss* ss ss}", "alertname", json_get_text(alarm, "name"), "alarm_id",
                  json_get_text(alarm, "id"), "entity", json_get_text(alarm, "entity"), "subcloud",
                  json_get_text(alarm, "subcloud"), "severity", json_get_text(alarm, "severity"),
                  "service", "muster");
    json_t *alert = json_object();
    json_put(alert, "labels", labels);
    json_put(alert, "annotations",
             json_pack("{ss ss}", "summary", json_get_text(alarm, "reason"), "description",
                       json_get_text(alarm, "repair")));
    /* Alertmanager refuses an end before the start, which a clock set back would give. */
    json_put(alert, "startsAt", json_time(min_ms(raised_wall_ms, ends_wall_ms)));
    json_put(alert, "endsAt", json_time(ends_wall_ms));
    json_array_append_new(alerts, alert);
}

static void add_notices(struct alertmanager *receiver, json_t *alerts, int64_t expiry_wall_ms)
{
    size_t room = list_is_empty(&receiver->batch) ? BATCH_MAX : 0;
    for (struct list *link; room > 0 && (link = list_pop(&receiver->waiting)); room--)
        list_append(&receiver->batch, link);
    LIST_EACH(link, &receiver->batch) {
        const struct notice *notice = CONTAINER_OF(link, struct notice, link);
        add_alert(alerts, notice->alarm,
                  notice->cleared_wall_ms ? notice->cleared_wall_ms : expiry_wall_ms);
    }
}

static void add_repeats(struct alertmanager *receiver, json_t *alerts, int64_t expiry_wall_ms)
{
    const struct index *alarms = receiver->config.alarms;
    size_t at = index_after(alarms, receiver->round_after), end = at + BATCH_MAX;
    const char *last = NULL;
    for (; at < alarms->count && at < end; at++) {
        const struct alarm *alarm = index_at(alarms, at);
        last = alarm->key;
        if (alarm->suppressed)
            continue;
        json_t *json = alarm_json(alarm);
        add_alert(alerts, json, expiry_wall_ms);
        json_decref(json);
    }
    xstrset(&receiver->round_after, at < alarms->count ? last : NULL);
}

static json_t *next_alerts(struct alertmanager *receiver)
{
    struct instant now = clock_now();
    bool due = now.mono_ms >= receiver->round_began_ms + receiver->config.resend_ms;
    if (!receiver->round_after && (due || receiver->round_wanted)) {
        xstrset(&receiver->round_after, "");
        receiver->round_began_ms = now.mono_ms;
        receiver->round_wanted = false;
    }
    /* Repeats come last, and never wait for the queue: if an older clear of the same alarm is
     * still in it, so is the raise that followed. */
    json_t *alerts = json_array();
    add_notices(receiver, alerts, now.wall_ms + ALERT_LIFETIME_MS);
    if (receiver->round_after)
        add_repeats(receiver, alerts, now.wall_ms + ALERT_LIFETIME_MS);
    return alerts;
}

static void schedule(struct alertmanager *receiver)
{
    bool busy = receiver->vitals.queued > 0 || receiver->round_after || receiver->round_wanted;
    wake_in(receiver,
            busy ? 0 : receiver->round_began_ms + receiver->config.resend_ms - clock_mono_ms());
}

static void note_success(struct alertmanager *receiver)
{
    if (receiver->complained)
        log_info("alarms reach %s again", receiver->vitals.name);
    receiver->complained = receiver->vitals.failing = false;
    receiver->retry_ms = 0;
    receiver->vitals.delivered += receiver->alerts_sent;
    discard(receiver, &receiver->batch, BATCH_MAX);
    schedule(receiver);
}

static void note_failure(struct alertmanager *receiver, const struct error *err)
{
    int64_t now_ms = clock_mono_ms();
    if (!receiver->complained && now_ms >= receiver->quiet_until_ms) {
        log_warn("cannot deliver alarms to %s, and will keep trying: %s", receiver->vitals.name,
                 err->text);
        receiver->complained = true;
        receiver->quiet_until_ms = now_ms + COMPLAINT_PAUSE_MS;
    }
    receiver->vitals.failing = true;
    receiver->vitals.failures++;
    /* It may have restarted and forgotten everything. The round under way goes on, so that
     * frequent failures cannot keep its last alarms from being sent. */
    receiver->round_wanted = true;
    receiver->retry_ms = min_ms(max_ms(2 * receiver->retry_ms, RETRY_MIN_MS), RETRY_MAX_MS);
    wake_in(receiver, receiver->retry_ms);
}

static void answered(void *context, const struct http_response *response, const struct error *err)
{
    struct alertmanager *receiver = context;
    receiver->call = NULL;
    if (err) {
        note_failure(receiver, err);
        return;
    }
    if (response->status / 100 == 2) {
        note_success(receiver);
        return;
    }
    /* It would refuse the same alerts for ever, and hold up those behind them. */
    if (response->status == 400 || response->status == 422)
        receiver->vitals.dropped += discard(receiver, &receiver->batch, BATCH_MAX);
    struct error refusal; /* Not its words, which might repeat our credentials. */
    error_set(&refusal, "it answered HTTP %ld", response->status);
    note_failure(receiver, &refusal);
}

/* An empty round is sent too, so that a wrong URL shows before the first alarm does. */
static void send_next(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct alertmanager *receiver = context;
    struct buf body = {0};
    json_t *alerts = next_alerts(receiver);
    receiver->alerts_sent = json_array_size(alerts);
    json_write(&body, alerts);
    json_decref(alerts);

    const struct http_request request = {
        .url = receiver->url,
        .headers = (const char *const[]){"Content-Type: application/json", NULL},
        .body = &body,
        .timeout_ms = REQUEST_TIMEOUT_MS,
        .reply_bytes_max = REPLY_BYTES_MAX,
    };
    struct error err;
    receiver->call = http_call_start(receiver->config.client, &request, answered, receiver, &err);
    buf_fini(&body);
    if (!receiver->call)
        note_failure(receiver, &err);
}

void alertmanager_act(struct alertmanager *receiver, const struct action *action)
{
    /* The oldest goes, so that no clear outlasts a later raise. A round makes up for a lost raise,
     * and expiry for a lost clear. */
    if (receiver->vitals.queued == QUEUE_MAX) {
        receiver->vitals.dropped += discard(receiver, &receiver->waiting, 1);
        receiver->round_wanted = true;
    }
    struct notice *notice = NEW(struct notice);
    notice->alarm = json_incref(action->body);
    notice->cleared_wall_ms = action->active ? 0 : clock_now().wall_ms;
    list_append(&receiver->waiting, &notice->link);
    receiver->vitals.queued++;
    if (!receiver->call && !receiver->vitals.failing)
        wake_in(receiver, 0);
}

struct alertmanager *alertmanager_new(const struct alertmanager_config *config, const char *url,
                                      struct error *err)
{
    char *name = alertmanager_name(url, err);
    if (!name)
        return NULL;
    struct alertmanager *receiver = NEW(struct alertmanager);
    receiver->config = *config;
    receiver->url = xasprintf("%s%sapi/v2/alerts", url, url[strlen(url) - 1] == '/' ? "" : "/");
    receiver->vitals.name = name;
    receiver->round_wanted = true;
    receiver->timer = evtimer_new(config->loop, send_next, receiver);
    list_init(&receiver->waiting);
    list_init(&receiver->batch);
    schedule(receiver);
    return receiver;
}

void alertmanager_free(struct alertmanager *receiver)
{
    http_call_cancel(receiver->call);
    event_free(receiver->timer);
    discard(receiver, &receiver->batch, BATCH_MAX);
    discard(receiver, &receiver->waiting, QUEUE_MAX);
    free(receiver->round_after);
    free(receiver->vitals.name);
    free(receiver->url);
    free(receiver);
}

void alertmanager_repeat(struct alertmanager *receiver, const struct index *alarms)
{
    receiver->config.alarms = alarms;
}

const struct receiver_vitals *alertmanager_vitals(const struct alertmanager *receiver)
{
    return &receiver->vitals;
}
