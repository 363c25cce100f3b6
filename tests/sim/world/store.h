/* The fake database: records in order of key, which outlive the controller. */
#ifndef SIM_STORE_H
#define SIM_STORE_H
#include "core/core.h"

struct world;

struct store {
    struct index records; /* Of struct entry. */

    int fail_percent;  /* Of commits and readings. */
    int doubt_percent; /* Of commits, which are then stored or not by the toss of a coin. */
    int64_t delay_ms;

    const struct batch *batch; /* Being committed; NULL for a reading of the revision. */
    struct timer timer;
};

json_t *store_get(const struct store *store, const char *key_format, ...) PRINTF_LIKE(2, 3);
uint64_t store_revision(const struct store *store);

/* Store a batch at once. */
void store_write(struct world *world, const struct batch *batch);

/* Commit a batch, or with NULL read the revision. The answer goes to the controller's inbox. */
void store_begin(struct world *world, const struct batch *batch);

/* The controller died: a commit that was under way may have got through. */
void store_abandon(struct world *world);
#endif
