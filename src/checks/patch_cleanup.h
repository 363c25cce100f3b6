/* What a StarlingX subcloud has yet to delete or commit, so that its own store of patches follows
 * the catalogue. None of that changes its hosts. */
#ifndef CHECKS_PATCH_CLEANUP_H
#define CHECKS_PATCH_CLEANUP_H
#include "base/json.h"

/* For a bound spec and facts of the kind `patch`. The result has:
 *   delete, commit    ids, each in the order to follow
 *   blocker           if commits are left out of the list, the unreleased patch that is the cause
 */
NEVER_NULL json_t *patch_cleanup(json_t *spec, json_t *facts);
#endif
