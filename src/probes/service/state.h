/* What is known of a service at one moment. Times are on the boot clock, which is the one that
 * process start times use and which no administrator can step. */
#ifndef PROBES_SERVICE_STATE_H
#define PROBES_SERVICE_STATE_H
#include <stdbool.h>
#include <stdint.h>

/* Together with the boot id, a pid and a start time tell one run of a service from every other. */
struct service_run {
    int64_t pid;        /* 0 for a unit that is active without a main process. */
    int64_t started_ms; /* Rounded down to a clock tick. */
};

/* What a real systemd says of a unit; all zero for any other service. */
struct unit_state {
    bool is_loaded;
    bool awaits_reload;   /* Its files have changed since systemd read them. */
    int64_t activated_us; /* On the monotonic clock. */
};

struct service_state {
    bool running;
    bool starting;          /* It runs, but systemd does not yet call it started. */
    bool failed;            /* It is stopped, and systemd has given up on it. */
    bool inactive;          /* It is a unit that is stopped, and that systemd will not start. */
    bool missing;           /* It is a unit that has no file. It may run all the same. */
    struct service_run run; /* If it is stopped, `pid` may name the process that died. */
    char detail[320];       /* Why it is stopped or not ready. */
    char id[256];           /* A unit's own name, with its type. */
    char active[32];        /* A unit's ActiveState. */
    struct unit_state unit;
};

static inline bool service_run_equal(struct service_run a, struct service_run b)
{
    return a.pid == b.pid && a.started_ms == b.started_ms;
}
#endif
