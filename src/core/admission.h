/* Which probes the controller may start, when it cannot run all that are due. Each repute has a
 * share that the others cannot take, so targets that hang neither delay those that answer nor are
 * starved by them. */
#ifndef CORE_ADMISSION_H
#define CORE_ADMISSION_H
#include <stdbool.h>
#include <stddef.h>

#include "base/duration.h"

/* A target's repute is how its last try went. */
enum repute { REPUTE_ANSWERED, REPUTE_UNTRIED, REPUTE_FAILED };
#define REPUTE_COUNT 3

/* With less, a share would not hold one probe. */
#define ADMISSION_CAPACITY_MIN 16

/* Counted in open files. */
struct admission {
    size_t capacity;
    size_t held[REPUTE_COUNT];
};

bool admission_allows(const struct admission *admission, enum repute repute, size_t files);

/* Even a target that hangs costs processor time, so thousands that come due together are started
 * in batches. This is the least time from one batch to the next. */
#define ADMISSION_BATCH_MAX 8
int64_t admission_batch_gap_ms(enum repute repute);

/* A target that has only begun to hang still has a good repute. So while others of that repute
 * wait, its probe is stopped at this time, or NEVER, and queued again among the failed. */
int64_t admission_yields_at_ms(enum repute repute, int64_t started_ms);
#endif
