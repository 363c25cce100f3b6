/* The bounds on saved steps (step.h), in age and in total size. The oldest go first, whole. A step
 * that is open or on trial never goes, whatever the clock says. */
#ifndef PROBES_SAVED_EXPIRY_H
#define PROBES_SAVED_EXPIRY_H
#include "base/duration.h"

struct saved_limits {
    int64_t age_ms;
    int64_t bytes;
};
#define SAVED_LIMITS_DEFAULT ((struct saved_limits){7 * DAY_MS, INT64_C(1) << 30})

/* Delete the steps that are beyond the limits. `on_trial` is a step's id, or NULL. */
void saved_steps_expire(const char *state, struct saved_limits limits, const char *on_trial);

/* Delete old steps until `bytes` more fit, both within the limit and on the disk. If they cannot
 * fit even so, this deletes none and fails. */
int saved_steps_make_room(const char *state, struct saved_limits limits, int64_t bytes,
                          struct error *err);
#endif
