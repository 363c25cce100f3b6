/* Which patches of the catalogue come after which. Pure. */
#ifndef PATCHING_LINEAGE_H
#define PATCHING_LINEAGE_H
#include "base/json.h"

/* Whether the patch `id` is `other`, or requires it directly or through further patches. `other`
 * may be a base release, which patches require but the catalogue does not hold. */
bool patch_builds_on(json_t *catalogue, const char *id, const char *other);

/* Whether the patch comes after the release. USM's patches form one line, so acme-24.09.2 follows
 * acme-24.09.1 even without requiring it. */
bool patch_follows(json_t *catalogue, const char *id, const char *release);

/* Whether `release` is no patch itself, but the ".0" release that some patch follows. Naming it is
 * how a subcloud is taken back to having no patch. */
bool patch_is_base_release(json_t *catalogue, const char *release);
#endif
