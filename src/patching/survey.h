/* The state of each patch across the fleet. Nothing is stored: a survey derives the states from the
 * audits of the check `patching`. A polled subcloud counts as one host. Pure. */
#ifndef PATCHING_SURVEY_H
#define PATCHING_SURVEY_H
#include "core/core.h"

json_t *patching_catalogue(const struct fleet *fleet); /* Borrowed; NULL if it is empty. */

/* What the hosts say of the patches. It is good until the core next runs. */
struct patch_survey {
    json_t *lagging; /* Its keys are the ids of the patches that some host is behind on. */
    size_t hosts;    /* How many have joined, and are managed or observed. */
};

void patch_survey_init(struct patch_survey *survey, const struct fleet *fleet);
void patch_survey_fini(struct patch_survey *survey);

/* The state of the catalogue's item; "Partial-Apply" or "Partial-Remove" if a host lags; "n/a" if
 * the fleet has no host. */
const char *patch_state(const struct patch_survey *survey, const char *id, json_t *item);

/* As patch_state(), but in a fleet with no host it gives the state in the catalogue. */
const char *patch_effective_state(const struct patch_survey *survey, const char *id, json_t *item);

/* Whether there are ids, and each is that of a known patch with this effective state. */
bool patches_are_in_state(const struct fleet *fleet, json_t *ids, const char *state);

/* A new object with the item's metadata, and `id`, `repostate` and `patchstate`. */
json_t *patch_view(const struct patch_survey *survey, const char *id, json_t *item);

/* Visit the audit of each host that a survey counts, by subcloud and then by name. */
typedef void patch_host_visitor(void *context, const struct audit *audit);
void patching_each_host(const struct fleet *fleet, patch_host_visitor *visit, void *context);
#endif
