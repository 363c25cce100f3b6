#include "link/conversation/probe_requests.h"

#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "link/wire/message.h"

#define DEFAULT_TIMEOUT_MS (30 * SECOND_MS) /* In place of a value that makes no sense. */

/* A probe that would exceed one of these does not stand, so the controller asks for it each time.
 */
#define ROUNDS_MAX 64
#define KEPT_BYTES_MAX (1U << 20)

/* How often a probe whose look is put off finds out whether its last result has left. */
#define PUT_OFF_MS 100

#define INTERVAL_MIN_MS 100 /* No check has a shorter one. */

/* The probes that have one interval, and the round that they are in. */
struct probe_round {
    struct list in_requests;
    struct list members;
    int64_t interval_ms;
    int64_t began_ms;
    int64_t next_ms;
    bool is_open;   /* Its note has yet to be sent. */
    size_t awaited; /* Members that have yet to end their look of this round. */
};

struct kept_probe {
    char *check;
    uint64_t request;
    uint64_t known_hash; /* Of the facts that the controller has, or is being sent; or 0. */
    int64_t timeout_ms;

    /* Only for one that may stand. The input is kept as text, which takes a tenth of the memory. */
    struct probe_round *round;
    struct list in_round;
    char *kind, *input;

    bool stands;
    bool watched;
    bool is_looking;
    bool is_awaited;  /* By the open round. */
    bool owes_answer; /* The controller waits for one, even if nothing has changed. */
    bool is_due; /* It is to look again, once its present look has ended and its result has left. */
};

static int64_t now_ms(const struct probe_requests *requests)
{
    return requests->hooks->now_ms(requests->context);
}

/* A note waits half an interval for slow probes. The controller waits for it two whole ones. */
static int64_t due_ms(const struct probe_round *round)
{
    if (!round->is_open)
        return round->next_ms;
    return round->began_ms + (round->awaited > 0 ? round->interval_ms / 2 : 0);
}

static void wake_by(struct probe_requests *requests, int64_t at_ms)
{
    if (at_ms < requests->wake_ms)
        requests->hooks->wake_at(requests->context, requests->wake_ms = at_ms);
}

/* Up to a tenth early and never late, so that a stated interval holds and a fleet spreads out. */
static void plan_next_round(struct probe_requests *requests, struct probe_round *round)
{
    round->began_ms = now_ms(requests);
    round->next_ms = round->began_ms + round->interval_ms -
                     rng_between(&requests->rng, 0, round->interval_ms / 10);
}

/* NULL if there are too many. */
static struct probe_round *round_for(struct probe_requests *requests, int64_t interval_ms)
{
    LIST_EACH(link, &requests->rounds) {
        struct probe_round *round = CONTAINER_OF(link, struct probe_round, in_requests);
        if (round->interval_ms == interval_ms)
            return round;
    }
    if (requests->round_count == ROUNDS_MAX)
        return NULL;
    struct probe_round *round = NEW(struct probe_round);
    round->interval_ms = interval_ms;
    list_init(&round->members);
    list_append(&requests->rounds, &round->in_requests);
    requests->round_count++;
    plan_next_round(requests, round);
    wake_by(requests, due_ms(round));
    return round;
}

static void stop_awaiting(struct probe_requests *requests, struct kept_probe *probe)
{
    if (!probe->is_awaited)
        return;
    probe->is_awaited = false;
    probe->round->awaited--;
    wake_by(requests, due_ms(probe->round));
}

static void join_round(struct probe_requests *requests, struct kept_probe *probe,
                       const struct session_probe *asked, int64_t interval_ms)
{
    struct buf input = {0};
    json_write(&input, asked->input);
    if (requests->kept_bytes + input.length <= KEPT_BYTES_MAX &&
        (probe->round = round_for(requests, interval_ms))) {
        list_append(&probe->round->members, &probe->in_round);
        probe->kind = xstrdup(asked->kind);
        probe->input = xstrdup(input.data);
        requests->kept_bytes += input.length;
    }
    buf_fini(&input);
}

static void leave_round(struct probe_requests *requests, struct kept_probe *probe)
{
    stop_awaiting(requests, probe);
    list_remove(&probe->in_round);
    requests->kept_bytes -= strlen(probe->input);
    if (list_is_empty(&probe->round->members)) {
        list_remove(&probe->round->in_requests);
        requests->round_count--;
        free(probe->round);
    }
}

static void drop(struct probe_requests *requests, struct kept_probe *probe)
{
    if (probe->round)
        leave_round(requests, probe);
    index_remove(&requests->by_check, probe);
    free(probe->kind);
    free(probe->input);
    free(probe->check);
    free(probe);
}

static void look_again(struct probe_requests *requests, struct kept_probe *probe)
{
    struct error ignored;
    const struct session_probe again = {
        .request = probe->request,
        .check = probe->check,
        .kind = probe->kind,
        .input = json_parse(probe->input, strlen(probe->input), &ignored),
        .timeout_ms = probe->timeout_ms,
    };
    probe->is_looking = true;
    probe->is_due = false;
    requests->hooks->look(requests->context, &again);
    json_decref(again.input);
}

/* A new result would take the place of one that is still leaving. On a thin line, large facts that
 * keep changing would then never arrive. */
static void look_when_free(struct probe_requests *requests, struct kept_probe *probe)
{
    if (!requests->hooks->is_sending(requests->context, probe->check)) {
        look_again(requests, probe);
        return;
    }
    probe->is_due = true;
    wake_by(requests, now_ms(requests) + PUT_OFF_MS);
}

static void take_request(struct probe_requests *requests, struct kept_probe *probe,
                         const json_t *message)
{
    stop_awaiting(requests, probe);
    probe->request = (uint64_t)json_get_int(message, "request", 0);
    probe->known_hash = strtoull(json_get_text_or(message, "known_hash", ""), NULL, 16);
    probe->stands = false;
    probe->is_looking = probe->owes_answer = true;
}

int probe_requests_add(struct probe_requests *requests, json_t *message, struct error *err)
{
    const struct session_probe asked = {
        .request = (uint64_t)json_get_int(message, "request", 0),
        .check = json_get_text(message, "check"),
        .kind = json_get_text(message, "kind"),
        .input = json_object_get(message, "input"),
        .timeout_ms = message_duration_or(message, "timeout_ms", DEFAULT_TIMEOUT_MS),
    };
    struct kept_probe *probe = asked.check ? index_find(&requests->by_check, asked.check) : NULL;
    if (probe && probe->round && !asked.kind) {
        take_request(requests, probe, message);
        look_again(requests, probe);
        return 0;
    }
    if (!asked.check || !asked.kind || !json_is_object(asked.input))
        return error_invalid(err, "bad frame: a probe needs a check, a kind and an input");

    if (probe)
        drop(requests, probe);
    probe = NEW(struct kept_probe);
    *probe = (struct kept_probe){.check = xstrdup(asked.check), .timeout_ms = asked.timeout_ms};
    index_add(&requests->by_check, probe);
    take_request(requests, probe, message);
    int64_t interval_ms = message_duration_or(message, "interval_ms", 0);
    if (interval_ms >= INTERVAL_MIN_MS)
        join_round(requests, probe, &asked, interval_ms);
    requests->hooks->look(requests->context, &asked);
    return 0;
}

void probe_requests_forget(struct probe_requests *requests, const char *check)
{
    struct kept_probe *probe = index_find(&requests->by_check, check);
    if (probe)
        drop(requests, probe);
}

void probe_requests_forget_all(struct probe_requests *requests)
{
    for (struct kept_probe *probe; (probe = index_last(&requests->by_check));)
        drop(requests, probe);
}

void probe_requests_init(struct probe_requests *requests, const struct probe_hooks *hooks,
                         void *context, uint64_t seed)
{
    *requests = (struct probe_requests){
        .hooks = hooks, .context = context, .rng.state = seed, .wake_ms = NEVER};
    list_init(&requests->rounds);
}

void probe_requests_fini(struct probe_requests *requests)
{
    probe_requests_forget_all(requests);
    index_fini(&requests->by_check);
}

void probe_requests_set_watched(struct probe_requests *requests, const char *check, bool watched)
{
    struct kept_probe *probe = index_find(&requests->by_check, check);
    if (probe && probe->watched != watched) {
        probe->watched = watched;
        probe->owes_answer = true;
    }
}

static void invite(struct probe_requests *requests, const char *check)
{
    json_t *changed = message_new("changed");
    json_put_text(changed, "check", check);
    char *subject = xasprintf("changed %s", check);
    requests->hooks->send(requests->context, subject, changed);
    free(subject);
}

void probe_requests_notice_change(struct probe_requests *requests, const char *check)
{
    struct kept_probe *probe = index_find(&requests->by_check, check);
    if (probe && probe->round && probe->is_looking)
        probe->is_due = true;
    else if (probe && probe->stands)
        look_when_free(requests, probe);
    else
        invite(requests, check);
}

/* The probe that awaits this answer, or NULL. */
static struct kept_probe *awaiting(const struct probe_requests *requests, const char *check,
                                   uint64_t request)
{
    struct kept_probe *probe = index_find(&requests->by_check, check);
    return probe && probe->is_looking && probe->request == request ? probe : NULL;
}

static json_t *result_new(const struct probe_requests *requests, const struct kept_probe *probe)
{
    json_t *result = message_new("result");
    json_put_text(result, "check", probe->check);
    json_put_int(result, "request", (int64_t)probe->request);
    json_put_int(result, "mono_ms", now_ms(requests)); /* For dating a fix that may follow. */
    return result;
}

/* One that has failed is kept too, since the controller may already have asked for it by name. */
static void end_look(struct probe_requests *requests, struct kept_probe *probe, bool succeeded)
{
    if (!probe->round) {
        drop(requests, probe);
        return;
    }
    stop_awaiting(requests, probe);
    probe->stands = succeeded;
    probe->is_looking = probe->owes_answer = false;
    if (probe->is_due)
        probe_requests_notice_change(requests, probe->check);
}

static bool send_facts(struct probe_requests *requests, const struct kept_probe *probe,
                       json_t *facts, bool is_known)
{
    json_t *result = result_new(requests, probe);
    if (is_known)
        json_put_flag(result, "unchanged", true);
    else
        json_put(result, "facts", json_incref(facts));
    if (probe->round)
        json_put_text(result, "stands", probe->watched ? STANDS_WATCHED : STANDS_TIMED);
    return requests->hooks->send(requests->context, probe->check, result);
}

void probe_requests_answer(struct probe_requests *requests, const char *check, uint64_t request,
                           json_t *facts)
{
    struct kept_probe *probe = awaiting(requests, check, request);
    if (!probe)
        return;
    uint64_t hash = json_hash(facts);
    bool is_known = hash == probe->known_hash;
    if ((probe->owes_answer || !is_known) && !send_facts(requests, probe, facts, is_known)) {
        probe_requests_answer_error(requests, check, request, "failed",
                                    "the facts are larger than the link's limit for a frame");
        return;
    }
    probe->known_hash = hash;
    end_look(requests, probe, true);
}

void probe_requests_answer_error(struct probe_requests *requests, const char *check,
                                 uint64_t request, const char *error_class, const char *error)
{
    struct kept_probe *probe = awaiting(requests, check, request);
    if (!probe)
        return;
    json_t *result = result_new(requests, probe);
    json_put_text(result, "error_class", error_class);
    json_put_text(result, "error", error);
    requests->hooks->send(requests->context, check, result);
    end_look(requests, probe, false);
}

/* A look that is under way began too early to count for this round, so it answers for itself. */
static void begin_round(struct probe_requests *requests, struct probe_round *round)
{
    plan_next_round(requests, round);
    round->is_open = true;
    LIST_EACH(link, &round->members) {
        struct kept_probe *probe = CONTAINER_OF(link, struct kept_probe, in_round);
        probe->is_awaited = probe->stands;
        round->awaited += probe->stands;
    }
    LIST_EACH(link, &round->members) {
        struct kept_probe *probe = CONTAINER_OF(link, struct kept_probe, in_round);
        if (probe->is_looking)
            probe->owes_answer = true;
        else if (probe->stands)
            look_when_free(requests, probe);
    }
}

/* The note does not speak for a probe that has not ended, nor for one whose result it might
 * overtake. Each of those answers for itself when it next ends. */
static void close_round(struct probe_requests *requests, struct probe_round *round)
{
    json_t *note = message_new("unchanged"), *except = json_array();
    bool any_stands = false;
    round->is_open = false;
    LIST_EACH(link, &round->members) {
        struct kept_probe *probe = CONTAINER_OF(link, struct kept_probe, in_round);
        if (probe->is_awaited || requests->hooks->is_sending(requests->context, probe->check)) {
            json_array_append_new(except, json_text(probe->check));
            probe->owes_answer = true;
        }
        stop_awaiting(requests, probe);
        any_stands |= probe->stands;
    }
    json_put_int(note, "interval_ms", round->interval_ms);
    json_put_int(note, "mono_ms", now_ms(requests));
    json_put_int(note, "age_ms", now_ms(requests) - round->began_ms);
    if (json_array_size(except) > 0)
        json_object_set(note, "except", except);

    char *subject = xasprintf("unchanged %s", count_text((uint64_t)round->interval_ms).text);
    if (any_stands)
        requests->hooks->send(requests->context, subject, json_incref(note));
    free(subject);
    json_decref(except);
    json_decref(note);
}

void probe_requests_run(struct probe_requests *requests)
{
    requests->wake_ms = NEVER;
    INDEX_FOREACH(struct kept_probe, probe, &requests->by_check) {
        if (probe->is_due && probe->stands && !probe->is_looking)
            look_when_free(requests, probe);
    }
    LIST_EACH(link, &requests->rounds) {
        struct probe_round *round = CONTAINER_OF(link, struct probe_round, in_requests);
        if (now_ms(requests) >= due_ms(round))
            (round->is_open ? close_round : begin_round)(requests, round);
        wake_by(requests, due_ms(round));
    }
}
