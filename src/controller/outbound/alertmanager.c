#include "controller/outbound/alertmanager.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "controller/setup/options.h"
#include "controller/setup/receiver_url.h"
#include "sys/clock.h"

/* Bounds the memory for a receiver that is down: the oldest raise or clear is dropped and counted.
 * It also bounds the clears that are being repeated; a further one is sent only once. */
#define QUEUE_MAX 20000

/* Keeps a request small. It carries up to this many each of raises and clears, of repeated clears,
 * and of a round's alarms. */
#define BATCH_MAX 200

/* A request that takes longer, or has a larger reply, fails. */
#define REQUEST_TIMEOUT_MS (10 * SECOND_MS)

#define REPLY_BYTES_MAX ((size_t)256 * 1024)
#define RETRY_MIN_MS 250
#define RETRY_MAX_MS (10 * SECOND_MS) /* The pause after a failure doubles up to this. */
#define CLEAR_REPEAT_MIN_MS 250

/* A receiver that comes and goes is logged at most this often. The metrics count every failure. */
#define COMPLAINT_PAUSE_MS MINUTE_MS

_Static_assert(4 * ALERT_RESEND_MAX_MS <= ALERT_LIFETIME_MS, "an alert must outlast lost resends");

/* A raise or a clear. */
struct alert_update {
    json_t *alarm;
    int64_t cleared_wall_ms; /* 0 for a raise. */
    struct list link;

    /* These are for a clear that the receiver has taken. */
    int64_t taken_ms;
    struct timer repeat;
};

/* What the header Date of its last answer says of the receiver's clock. */
struct clock_reading {
    int64_t least_wall_ms; /* The clock's time was no less than this at `mono_ms`. 0 if unknown. */
    int64_t mono_ms;
    int64_t uncertainty_ms; /* The clock may have been later by so much. */
};

/* The alerts of one request, while it is put together. */
struct alert_request {
    struct alertmanager *receiver;
    json_t *alerts;
    struct instant now;
    int64_t skew_ms; /* To add to our times. */
};

struct alertmanager {
    struct alertmanager_config config;
    char *url;
    struct receiver_stats stats; /* Its `queued` counts both lists. */
    struct list waiting;
    struct list batch; /* Taken from `waiting`, and kept until the receiver has answered. */

    /* A round repeats every active alarm, a slice with each request. */
    char *round_after; /* The key that it has come to; NULL between rounds. */
    int64_t round_began_ms;
    bool round_wanted; /* Begin a round at once, since the receiver may lack something. */

    struct list cleared; /* Taken by the receiver, and still to be repeated. */
    struct timers clear_repeats;

    bool has_answered;
    struct clock_reading clock;
    int64_t sent_ms;

    struct event *timer;
    struct http_call *call; /* One at a time, which keeps the order. */
    size_t alerts_sent;
    int64_t retry_ms;
    bool complained;
    int64_t quiet_until_ms;
};

static void wake_in(struct alertmanager *receiver, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    evtimer_add(receiver->timer, &delay);
}

static void free_update(struct alert_update *update)
{
    list_remove(&update->link);
    json_decref(update->alarm);
    free(update);
}

static size_t discard(struct alertmanager *receiver, struct list *updates, size_t limit)
{
    size_t count = 0;
    for (struct list *link; count < limit && (link = list_pop(updates)); count++)
        free_update(CONTAINER_OF(link, struct alert_update, link));
    receiver->stats.queued -= count;
    return count;
}

static void forget_clears(struct alertmanager *receiver)
{
    for (struct list *link; (link = list_pop(&receiver->cleared));) {
        struct alert_update *update = CONTAINER_OF(link, struct alert_update, link);
        timers_cancel(&receiver->clear_repeats, &update->repeat);
        free_update(update);
    }
}

/* Date is cut to the second, and was written at some time between our request and now. */
static void read_clock(struct alertmanager *receiver, const char *date)
{
    int64_t now_ms = clock_mono_ms(), seconds = date ? curl_getdate(date, NULL) : -1;
    receiver->clock =
        (struct clock_reading){.least_wall_ms = max_ms(seconds, 0) * SECOND_MS,
                               .mono_ms = now_ms,
                               .uncertainty_ms = SECOND_MS + now_ms - receiver->sent_ms};
}

/* How far the receiver's clock is at least ahead of ours; 0 if the two may well agree. */
static int64_t skew_ms(const struct clock_reading *clock, struct instant now)
{
    int64_t least_ms = clock->least_wall_ms + (now.mono_ms - clock->mono_ms) - now.wall_ms;
    bool may_agree = least_ms <= 0 && least_ms + clock->uncertainty_ms >= 0;
    return !clock->least_wall_ms || may_agree ? 0 : least_ms;
}

/* Alertmanager tells alerts apart by their labels, so the reason, which changes, is an
 * annotation. */
static void add_alert(struct alert_request *request, const json_t *alarm, int64_t cleared_wall_ms)
{
    struct error ignored;
    int64_t now_wall_ms = request->now.wall_ms, raised_wall_ms = now_wall_ms;
    time_parse(json_get_text_or(alarm, "raised_at", ""), &raised_wall_ms, &ignored);
    /* After our clock was set back, a stored time may lie ahead. A clear with such an end would be
     * ignored, and an end before the start refused. */
    int64_t until_wall_ms = cleared_wall_ms ? min_ms(cleared_wall_ms, now_wall_ms) : now_wall_ms;
    int64_t ends_wall_ms = cleared_wall_ms ? until_wall_ms : now_wall_ms + ALERT_LIFETIME_MS;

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
    json_put(alert, "startsAt",
             json_time(min_ms(raised_wall_ms, until_wall_ms) + request->skew_ms));
    json_put(alert, "endsAt", json_time(ends_wall_ms + request->skew_ms));
    json_array_append_new(request->alerts, alert);
}

static void add_updates(struct alertmanager *receiver, struct alert_request *request)
{
    size_t room = list_is_empty(&receiver->batch) ? BATCH_MAX : 0;
    for (struct list *link; room > 0 && (link = list_pop(&receiver->waiting)); room--)
        list_append(&receiver->batch, link);
    LIST_EACH(link, &receiver->batch) {
        const struct alert_update *update = CONTAINER_OF(link, struct alert_update, link);
        add_alert(request, update->alarm, update->cleared_wall_ms);
    }
}

/* Whether an active alarm makes the same alert as this one did. */
static bool is_firing(const struct alertmanager *receiver, const json_t *alarm)
{
    char *key = xasprintf("%s:%s", json_get_text(alarm, "id"), json_get_text(alarm, "entity"));
    const struct alarm *active = index_find(receiver->config.alarms, key);
    free(key);
    return active && !active->suppressed &&
           text_equal(severity_names[active->severity], json_get_text(alarm, "severity"));
}

/* Alertmanager ignores a clear whose end its clock has not reached, if only by a millisecond. So
 * the first repeats come soon, and then ever more slowly until the alert would have expired. */
static void repeat_clear(void *context, struct timer *timer)
{
    struct alert_request *request = context;
    struct alertmanager *receiver = request->receiver;
    struct alert_update *update = CONTAINER_OF(timer, struct alert_update, repeat);
    int64_t now_ms = request->now.mono_ms, age_ms = now_ms - update->taken_ms;
    if (age_ms >= ALERT_LIFETIME_MS || is_firing(receiver, update->alarm)) {
        free_update(update);
        return;
    }
    add_alert(request, update->alarm, update->cleared_wall_ms);
    timers_set(&receiver->clear_repeats, timer,
               now_ms + min_ms(age_ms, receiver->config.resend_ms));
}

static void add_round(struct alertmanager *receiver, struct alert_request *request)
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
        add_alert(request, json, 0);
        json_decref(json);
    }
    xstrset(&receiver->round_after, at < alarms->count ? last : NULL);
}

static json_t *next_alerts(struct alertmanager *receiver)
{
    struct instant now = clock_now();
    struct alert_request request = {receiver, json_array(), now, skew_ms(&receiver->clock, now)};
    if (!receiver->has_answered) /* The first request only asks for its time. */
        return request.alerts;
    bool due = now.mono_ms >= receiver->round_began_ms + receiver->config.resend_ms;
    if (!receiver->round_after && (due || receiver->round_wanted)) {
        xstrset(&receiver->round_after, "");
        receiver->round_began_ms = now.mono_ms;
        receiver->round_wanted = false;
    }
    timers_fire(&receiver->clear_repeats, now.mono_ms, BATCH_MAX, &request);
    add_updates(receiver, &request);
    /* The round comes last, and never waits for the queue: if an older clear of the same alarm is
     * still in it, so is the raise that followed. */
    if (receiver->round_after)
        add_round(receiver, &request);
    return request.alerts;
}

static void schedule(struct alertmanager *receiver)
{
    bool busy = receiver->stats.queued > 0 || receiver->round_after || receiver->round_wanted;
    int64_t due_ms = min_ms(receiver->round_began_ms + receiver->config.resend_ms,
                            timers_next_ms(&receiver->clear_repeats));
    wake_in(receiver, busy ? 0 : due_ms - clock_mono_ms());
}

/* The receiver has taken the batch. Its clears are kept to be repeated, as far as there is room. */
static void finish_batch(struct alertmanager *receiver)
{
    int64_t now_ms = clock_mono_ms();
    for (struct list *link; (link = list_pop(&receiver->batch)); receiver->stats.queued--) {
        struct alert_update *update = CONTAINER_OF(link, struct alert_update, link);
        if (!update->cleared_wall_ms || receiver->clear_repeats.count == QUEUE_MAX) {
            free_update(update);
            continue;
        }
        update->taken_ms = now_ms;
        update->repeat.fire = repeat_clear;
        list_append(&receiver->cleared, link);
        timers_set(&receiver->clear_repeats, &update->repeat, now_ms + CLEAR_REPEAT_MIN_MS);
    }
}

static void note_success(struct alertmanager *receiver)
{
    if (receiver->complained)
        log_info("alarms reach %s again", receiver->stats.name);
    receiver->complained = receiver->stats.failing = false;
    receiver->has_answered = true;
    receiver->retry_ms = 0;
    receiver->stats.delivered += receiver->alerts_sent;
    finish_batch(receiver);
    schedule(receiver);
}

static void note_failure(struct alertmanager *receiver, const struct error *err)
{
    int64_t now_ms = clock_mono_ms();
    if (!receiver->complained && now_ms >= receiver->quiet_until_ms) {
        log_warn("cannot deliver alarms to %s, and will keep trying: %s", receiver->stats.name,
                 err->text);
        receiver->complained = true;
        receiver->quiet_until_ms = now_ms + COMPLAINT_PAUSE_MS;
    }
    receiver->stats.failing = true;
    receiver->stats.failures++;
    /* The receiver may have restarted and forgotten everything. The round under way goes on, so
     * that frequent failures cannot keep its last alarms from being sent. */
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
        read_clock(receiver, response->header);
        note_success(receiver);
        return;
    }
    /* The receiver would refuse the same alerts for ever, and block those behind them. */
    if (response->status == 400 || response->status == 422)
        receiver->stats.dropped += discard(receiver, &receiver->batch, BATCH_MAX);
    struct error refusal; /* Not in the receiver's words, which might repeat our password. */
    error_set(&refusal, "it answered HTTP %ld", response->status);
    note_failure(receiver, &refusal);
}

/* An empty round is sent too, so that a wrong URL shows before the first alarm does. */
static void send_next(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct alertmanager *receiver = context;
    struct buf body = {0};
    receiver->sent_ms = clock_mono_ms();
    json_t *alerts = next_alerts(receiver);
    receiver->alerts_sent = json_array_size(alerts);
    json_write(&body, alerts);
    json_decref(alerts);

    const struct http_request request = {
        .url = receiver->url,
        .headers = (const char *const[]){"Content-Type: application/json", NULL},
        .body = &body,
        .kept_header = "Date",
        .timeout_ms = REQUEST_TIMEOUT_MS,
        .reply_bytes_max = REPLY_BYTES_MAX,
    };
    struct error err;
    receiver->call = http_call_start(receiver->config.client, &request, answered, receiver, &err);
    buf_fini(&body);
    if (!receiver->call)
        note_failure(receiver, &err);
}

void alertmanager_send(struct alertmanager *receiver, json_t *alarm, int64_t cleared_wall_ms)
{
    /* The oldest goes, so that no clear outlasts a later raise. A round makes up for a lost raise,
     * and expiry for a lost clear. */
    if (receiver->stats.queued == QUEUE_MAX) {
        receiver->stats.dropped += discard(receiver, &receiver->waiting, 1);
        receiver->round_wanted = true;
    }
    struct alert_update *update = NEW(struct alert_update);
    update->alarm = json_incref(alarm);
    update->cleared_wall_ms = cleared_wall_ms;
    list_append(&receiver->waiting, &update->link);
    receiver->stats.queued++;
    if (!receiver->call && !receiver->stats.failing)
        wake_in(receiver, 0);
}

void alertmanager_resume_clear(struct alertmanager *receiver, json_t *alarm,
                               int64_t cleared_wall_ms)
{
    if (!is_firing(receiver, alarm))
        alertmanager_send(receiver, alarm, cleared_wall_ms);
}

struct alertmanager *alertmanager_new(const struct alertmanager_config *config, const char *url,
                                      struct error *err)
{
    char *name = receiver_url_name(url, err);
    if (!name)
        return NULL;
    struct alertmanager *receiver = NEW(struct alertmanager);
    receiver->config = *config;
    receiver->url = xasprintf("%s%sapi/v2/alerts", url, url[strlen(url) - 1] == '/' ? "" : "/");
    receiver->stats.name = name;
    receiver->round_wanted = true;
    receiver->timer = evtimer_new(config->loop, send_next, receiver);
    list_init(&receiver->waiting);
    list_init(&receiver->batch);
    list_init(&receiver->cleared);
    schedule(receiver);
    return receiver;
}

void alertmanager_free(struct alertmanager *receiver)
{
    http_call_cancel(receiver->call);
    event_free(receiver->timer);
    discard(receiver, &receiver->batch, BATCH_MAX);
    discard(receiver, &receiver->waiting, QUEUE_MAX);
    forget_clears(receiver);
    timers_fini(&receiver->clear_repeats);
    free(receiver->round_after);
    free(receiver->stats.name);
    free(receiver->url);
    free(receiver);
}

void alertmanager_repeat(struct alertmanager *receiver, const struct index *alarms)
{
    receiver->config.alarms = alarms;
    forget_clears(receiver);
}

const struct receiver_stats *alertmanager_stats(const struct alertmanager *receiver)
{
    return &receiver->stats;
}
