/* Which probes the controller may start, when it cannot run all that are due. Each standing has a
 * share that the others cannot take, so targets that hang neither delay those that answer nor are
 * starved by them. */
#ifndef CORE_ADMISSION_H
#define CORE_ADMISSION_H
#include <stdbool.h>
#include <stddef.h>

#include "base/duration.h"

/* How a target's last try went. */
enum standing { STANDING_ANSWERED, STANDING_UNTRIED, STANDING_FAILED };
#define STANDING_COUNT 3

/* With less, a share would not hold one probe. */
#define ADMISSION_CAPACITY_MIN 16

/* Counted in open files. */
struct admission {
    size_t capacity;
    size_t held[STANDING_COUNT];
};

bool admission_allows(const struct admission *admission, enum standing standing, size_t files);

/* Even a target that hangs costs processor time, so thousands that come due together are started
 * in batches. This is the least time from one batch to the next. */
#define ADMISSION_BATCH_MAX 8
int64_t admission_batch_gap_ms(enum standing standing);

/* A target that has only begun to hang still has a good standing. So while others of that standing
 * wait, its probe is stopped at this time, or NEVER, and queued again among the failed. */
int64_t admission_yields_at_ms(enum standing standing, int64_t started_ms);
#endif
