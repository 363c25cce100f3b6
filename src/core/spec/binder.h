/* Gives each target of one check its binding, and makes each different one only once. */
#ifndef CORE_SPEC_BINDER_H
#define CORE_SPEC_BINDER_H
#include "core/spec/binding.h"

struct binder {
    const struct check_spec *check;
    struct tree_cache *trees;
    struct binding *shared; /* If the spec is the same for every target. */
    struct binding *first;  /* Else the first that could be made. */
    struct index recent;    /* By the digest of the values that they were made from. */
};

/* The spec is borrowed. If it changes, the binder must be made anew. {0} may be finished too. */
void binder_init(struct binder *binder, const struct check_spec *check,
                 const struct fleet_values *fleet, struct tree_cache *trees);
void binder_fini(struct binder *binder);

/* A new reference to the target's binding. What that cost is added to *visits (model/fleet.h). */
struct binding *binder_bind(struct binder *binder, const struct target_info *target,
                            size_t *visits);
#endif
