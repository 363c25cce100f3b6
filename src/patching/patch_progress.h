/* The state of each patch across the fleet. Nothing is stored: the states are derived from the
 * audits of the check `patching`. A polled subcloud counts as one host. Pure. */
#ifndef PATCHING_PATCH_PROGRESS_H
#define PATCHING_PATCH_PROGRESS_H
#include "core/core.h"

json_t *patching_catalogue(const struct fleet *fleet); /* Borrowed; NULL if it is empty. */

/* What the hosts that have been counted say of the patches. It points to nothing in the core. */
struct patch_progress {
    json_t *catalogue; /* The one that it is about. */
    json_t *lagging;   /* Its keys are the ids of the patches that some host is behind on. */
    size_t hosts;      /* How many have joined, and are managed or observed. */

    json_t *open;   /* The items on which no host has been found to lag yet. */
    json_t *judged; /* A fleet has few different pairs of spec and facts; each is judged once. */
};

void patch_progress_init(struct patch_progress *progress, json_t *catalogue);

/* Count one target, whose `host` is NULL for a subcloud as a whole; or all of them. */
void patch_progress_count(struct patch_progress *progress, const struct subcloud *subcloud,
                          const struct host *host);
void patch_progress_count_all(struct patch_progress *progress, const struct fleet *fleet);
void patch_progress_fini(struct patch_progress *progress);

/* The state of the catalogue's item, or "Partial-Apply" or "Partial-Remove" if a host lags. */
const char *patch_effective_state(const struct patch_progress *progress, const char *id,
                                  json_t *item);

/* Whether there are ids, and each is that of a known patch with this effective state. */
bool patches_are_in_state(const struct patch_progress *progress, json_t *ids, const char *state);

/* A new object with the item's metadata, and `id`, `repostate` and `patchstate`. */
json_t *patch_view(const struct patch_progress *progress, const char *id, json_t *item);

/* The audit by which a target counts in the progress, or NULL. */
const struct audit *patching_audit(const struct subcloud *subcloud, const struct host *host);
#endif
