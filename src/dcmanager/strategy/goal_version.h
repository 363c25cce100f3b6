/* A strategy's --to-version, which sets the `version` of the kubernetes checks as the strategy is
 * created. The note remembers what was replaced, so that a strategy that came to nothing can be
 * taken back. Where `version` is NULL, nothing is done. */
#ifndef DCMANAGER_STRATEGY_GOAL_VERSION_H
#define DCMANAGER_STRATEGY_GOAL_VERSION_H
#include "core/core.h"

/* Set the check's version. Adds the check to `replaced` if it expected another. */
int dc_version_set(const struct core *core, const struct check *check, const char *version,
                   json_t *replaced, struct change *change, struct error *err);

/* Refuse if the check has since been set to another version. */
int dc_version_check(const struct check *check, const char *version, struct error *err);

/* Put back each version that nobody has changed or acted on since. Returns whether any was. */
bool dc_version_restore(const struct core *core, const json_t *note, struct change *change);
#endif
