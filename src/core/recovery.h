/* A group's `on_failure` command, run on the controller for a host that has failed: at most once
 * for each failure, never on doubtful evidence, and never for many hosts in a rush. */
#ifndef CORE_RECOVERY_H
#define CORE_RECOVERY_H
#include "base/timers.h"

#define RECOVERY_TIMEOUT_MS MINUTE_MS
#define RECOVERY_HOST_GAP_MS (30 * MINUTE_MS) /* Time to boot, and no reset loop. */
#define RECOVERIES_PER_MINUTE_MAX 5           /* For the whole fleet. */

struct core;
struct subcloud;

struct recovery {
    int64_t started_ms[RECOVERIES_PER_MINUTE_MAX]; /* The latest starts, as a ring; 0 if unused. */
    size_t oldest;
    struct timer retry;
};

/* The outcome of ACTION_RECOVER. `problem` is NULL if the command exited 0; readers see it. */
void recovery_finished(struct core *core, const char *entity, const char *problem,
                       struct instant now);

/* For the rest of the core. */
void recovery_consider(struct core *core, struct subcloud *subcloud);
void recovery_note_saved(struct core *core, struct subcloud *subcloud);
#endif
