/* The probes that the controller has asked for on the present connection, and their answers. Only a
 * check's latest request is answered. Does no I/O and reads no clock, so the simulator runs it too.
 *
 * A probe with an interval *stands* once it has succeeded. It is then run again in each *round* of
 * the probes with that interval, and whenever something that it watches changes. It is answered
 * again only if it has news. One note at the end of the round speaks for all the others. */
#ifndef LINK_CONVERSATION_PROBE_REQUESTS_H
#define LINK_CONVERSATION_PROBE_REQUESTS_H
#include "base/index.h"
#include "base/json.h"
#include "base/list.h"
#include "base/rng.h"

struct session_probe {
    uint64_t request;
    const char *check;
    const char *kind;
    json_t *input;
    int64_t timeout_ms;
};

/* What the owner does for the requests. */
struct probe_hooks {
    /* Run a probe, which is borrowed. The answer may be given before this returns. */
    void (*look)(void *context, const struct session_probe *probe);
    /* As channel_send_latest() and channel_is_sending(). */
    bool (*send)(void *context, const char *subject, json_t *message);
    bool (*is_sending)(void *context, const char *subject);
    /* Call probe_requests_run() at this time, in place of any time given before. Messages
     * that are queued must get their chance to leave first. */
    void (*wake_at)(void *context, int64_t at_ms);
    int64_t (*now_ms)(void *context);
};

struct probe_requests {
    const struct probe_hooks *hooks;
    void *context;
    struct rng rng;
    struct index by_check;
    struct list rounds;
    size_t round_count;
    size_t kept_bytes; /* Of the inputs of standing probes. */
    int64_t wake_ms;
};

void probe_requests_init(struct probe_requests *requests, const struct probe_hooks *hooks,
                         void *context, uint64_t seed);
void probe_requests_fini(struct probe_requests *requests);

/* Take a "probe" message, and have it run. */
int probe_requests_add(struct probe_requests *requests, json_t *message, struct error *err);
void probe_requests_forget(struct probe_requests *requests, const char *check);
void probe_requests_forget_all(struct probe_requests *requests);

/* Before an answer: say whether any change of the check's facts would be noticed at once. */
void probe_requests_set_watched(struct probe_requests *requests, const char *check, bool watched);

/* An answer that no request awaits is dropped. */
void probe_requests_answer(struct probe_requests *requests, const char *check, uint64_t request,
                           json_t *facts);
void probe_requests_answer_error(struct probe_requests *requests, const char *check,
                                 uint64_t request, const char *error_class, const char *error);

/* Something that the check looks at has changed. A standing probe is run again; for any other, the
 * controller is invited to ask. */
void probe_requests_notice_change(struct probe_requests *requests, const char *check);

/* Begin the rounds and looks that are due, and send the notes of those that are over. */
void probe_requests_run(struct probe_requests *requests);
#endif
