/* Which probes the controller may start, when it cannot run all that are due. Targets are told
 * apart by how their last try went, and each class has a share that the others cannot take. So
 * targets that hang neither delay those that answer nor are starved by them. */
#ifndef PURE_PROBE_QUOTA_H
#define PURE_PROBE_QUOTA_H
#include "core/core.h"

/* With fewer open files, the smallest share would not hold one probe. */
#define PROBE_QUOTA_CAPACITY_MIN 16

/* The capacity and each class's use of it are counted in open files. */
struct probe_quota {
    size_t capacity;
    size_t in_use[LAST_TRY_COUNT];
};

/* Whether a probe of this class may open `files` more files, and leave the others their shares. */
bool probe_quota_allows(const struct probe_quota *quota, enum last_try last_try, size_t files);

/* Even a target that hangs costs processor time, so thousands that come due together are started
 * in batches. This is the least time from one batch to the next. */
#define PROBE_QUOTA_BATCH_MAX 8
int64_t probe_quota_batch_gap_ms(enum last_try last_try);

/* A target that has only begun to hang still counts as one that answers. So while others of its
 * class wait, its probe is stopped at this time, or NEVER, and queued again among the failed. */
int64_t probe_quota_yields_at_ms(enum last_try last_try, int64_t started_ms);
#endif
