/* The kind `patch`: which patches of the catalogue a target should have, and whether it does.
 *
 * The facts of the kind `patch` are
 *   payload           the one that this target can install; with "usm" it takes "ostree" too
 *   patches           {ID: {state, content (optional), detail (optional)}}
 * where a state is "installed", "damaged" (a file of it has since changed), "partial" (an install
 * or removal has begun) or "awaiting-reboot". A StarlingX subcloud adds those that it has of
 *   releases          the sw_versions that it runs; patches for others do not apply
 *   base              {id, version} of the image that it runs, which has all patches up to that one
 *   deployment        the id of a release whose deployment is open
 *   stored            {ID: ids of those that require it}, for the patches that it could delete
 *   uncommitted       {ID: true}, for the patches that it could commit
 *   unreleased        the ids of its patches that are not REL; with any, it commits none */
#ifndef CHECKS_PATCH_H
#define CHECKS_PATCH_H
#include "checks/kinds.h"
#include "checks/patch_catalogue.h"

#define PATCH_CHECK "patching"

/* Whether the target is behind on this patch: it lacks it, or still has it. `spec` is bound. */
bool patch_lags(json_t *spec, json_t *facts, const char *id);

/* Whether two ids agree up to the first one's last dot, as do acme-24.09.0 and acme-24.09.2. */
bool patch_is_same_line(const char *id, const char *other);

/* Whether the patch is meant for such a target. `patch` is an item, or an entry of a bound spec. */
bool patch_suits(json_t *facts, json_t *patch);

/* As patch_suits(), for a release, which is an applied patch or a base release. `spec` is bound. */
bool patch_release_suits(json_t *spec, json_t *facts, const char *id);

#endif
