/* What the kind `updates` needs of a package manager, with a row each for apt and dnf. */
#ifndef PROBES_UPDATES_MANAGER_H
#define PROBES_UPDATES_MANAGER_H
#include "probes/frame/probe.h"
#include "probes/package/pending.h"

struct manager {
    int (*prepare)(struct fix_context *context, struct error *err);

    /* A value that changes when an earlier refresh no longer vouches for the lists. */
    json_t *(*describe_sources)(struct fix_context *context, struct error *err);

    /* Fetch new lists. This fails if any source does. */
    int (*refresh)(struct fix_context *context, struct error *err);

    int (*find_pending)(struct fix_context *context, struct pending *pending, struct error *err);

    /* `updates` is the `ready` of the above. */
    int (*upgrade)(struct fix_context *context, json_t *updates, struct error *err);
};

/* The one that this host uses, or NULL. */
const struct manager *manager_find(const struct root *root, struct error *err);
#endif
