/* A catalogue is desired state that the fleet file does not hold, such as which patches are
 * applied. It is one record, catalogue/NAME: an object from ids to objects. A kind that names it
 * finds it in each bound spec; of an item the core reads only `select` and `dormant`. A dormant
 * item is left out, so that adding one doubts no audit and pauses no rollout.
 *
 * A second record, catalogue/NAME.deleted, remembers the items that were deleted last, for targets
 * that still have a copy: {ID: {wall_ms}}. A spec has it too, but no hash covers it. */
#ifndef CORE_SPEC_CATALOGUE_H
#define CORE_SPEC_CATALOGUE_H
#include "base/index.h"
#include "core/spec/selector.h"

#define CATALOGUE_KEY "catalogue/%s"
#define CATALOGUE_DELETED_SUFFIX ".deleted"
#define CATALOGUE_DELETED_MAX 1000 /* Then the oldest is forgotten, and its copies stay. */

/* The bodies of the two records, borrowed, or NULL. `catalogues` holds them by name. */
json_t *catalogue_find(const struct index *catalogues, const char *name);
json_t *catalogue_find_deleted(const struct index *catalogues, const char *name);

/* What the second record becomes when the first goes from `before` to `after`. A new object. */
json_t *catalogue_note_deletions(json_t *deleted, json_t *before, json_t *after, int64_t wall_ms);

/* A new object with the items that are not dormant. */
json_t *catalogue_active(json_t *catalogue);

/* Whether any item has a selector. Here, below and in catalogue_active(), `catalogue` may be NULL.
 */
bool catalogue_varies(json_t *catalogue);

/* A new object with the same items, and "selected": true or false in place of each `select`. */
json_t *catalogue_bind(json_t *catalogue, const struct target_info *target);

/* Append a character for each item that has a selector, which tells whether it selects the target.
 */
void catalogue_list_selected(struct buf *out, json_t *catalogue, const struct target_info *target);
#endif
