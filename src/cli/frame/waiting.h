/* Asking the controller again and again until something is so, across its restarts. */
#ifndef CLI_FRAME_WAITING_H
#define CLI_FRAME_WAITING_H
#include "cli/frame/command.h"

/* The default of --timeout, after which a wait names its holdouts and fails. */
#define WAITING_TIMEOUT_MS (10 * MINUTE_MS)

/* A pause between looks is a 200th of the time waited so far, within these bounds: a short wait
 * ends promptly, and a long one costs the controller little. */
#define WAITING_PAUSE_MIN_MS 50
#define WAITING_PAUSE_MAX_MS SECOND_MS
#define WAITING_PAUSE_DIVISOR 200

/* A request gets this long however near the deadline is, so that the last look can be answered. */
#define WAITING_REQUEST_MIN_MS (10 * SECOND_MS)

/* The holdouts or steps of each state that a wait names. The rest are counted. */
#define WAITING_LISTED_MAX 10

#define WAITING_TIMEOUT_FLAG                                                                  \
    {                                                                                         \
        "timeout", "DURATION", "give up after this long (default 10m)", .type = FLAG_DURATION \
    }

/* For a command with --wait: EXIT_USAGE for a --timeout without it, else 0. */
int waiting_check_flags(struct call *call);

enum waiting_result {
    WAITING_FAILED = -1, /* With call->err. */
    WAITING_DONE,
    WAITING_NOT_YET,
};

typedef enum waiting_result waiting_look(struct call *call, void *context);

/* Call `look` until it is done or fails, or until the call's --timeout, which gives
 * WAITING_NOT_YET. ERROR_UNAVAILABLE fails the wait only if it lasts until then. */
enum waiting_result waiting_run(struct call *call, waiting_look *look, void *context);

/* As waiting_run(), with a timeout of the caller's choice. */
enum waiting_result waiting_run_for(struct call *call, int64_t timeout_ms, waiting_look *look,
                                    void *context);

int64_t waiting_timeout_ms(const struct call *call);

/* A page of up to `limit` subclouds that match --select and, unless `key` is NULL, one filter. */
json_t *waiting_subclouds(struct call *call, const char *key, const char *value, int limit);

/* On standard error, name some subclouds that match --select and a filter, each with its reason. */
void waiting_name_holdouts(struct call *call, const char *key, const char *value);
#endif
