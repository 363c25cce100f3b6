/* The state of each patch across the fleet. Nothing is stored: the states are derived from the
 * audits of the check `patching`. A polled subcloud counts as one host. Pure. */
#ifndef PATCHING_PATCH_PROGRESS_H
#define PATCHING_PATCH_PROGRESS_H
#include "core/core.h"

json_t *patching_catalogue(const struct fleet *fleet); /* Borrowed; NULL if it is empty. */

/* What the hosts say of the patches. It is good until the core next runs. */
struct patch_progress {
    json_t *lagging; /* Its keys are the ids of the patches that some host is behind on. */
    size_t hosts;    /* How many have joined, and are managed or observed. */
};

void patch_progress_init(struct patch_progress *progress, const struct fleet *fleet);
void patch_progress_fini(struct patch_progress *progress);

/* The state of the catalogue's item, or "Partial-Apply" or "Partial-Remove" if a host lags. */
const char *patch_effective_state(const struct patch_progress *progress, const char *id,
                                  json_t *item);

/* Whether there are ids, and each is that of a known patch with this effective state. */
bool patches_are_in_state(const struct fleet *fleet, json_t *ids, const char *state);

/* A new object with the item's metadata, and `id`, `repostate` and `patchstate`. */
json_t *patch_view(const struct patch_progress *progress, const char *id, json_t *item);

/* Visit the audit of each host that counts in the progress, by subcloud and then by name. */
typedef void patch_host_visitor(void *context, const struct audit *audit);
void patching_each_host(const struct fleet *fleet, patch_host_visitor *visit, void *context);
#endif
