/* A catalogue is desired state that the fleet file does not hold, such as which patches are
 * applied. It is one record, catalogue/NAME: an object from ids to objects. A kind that names it
 * finds it in each bound spec; of an item the core reads only `select` and `dormant`. A spec has no
 * more than the id of a dormant item, and no hash covers that, so that adding such an item doubts
 * no audit and pauses no rollout. */
#ifndef CORE_CATALOGUE_H
#define CORE_CATALOGUE_H
#include "core/selector.h"

#define CATALOGUE_KEY "catalogue/%s"

/* A new object with the items that are not dormant. */
json_t *catalogue_awake(json_t *catalogue);

/* A new object that has the ids of the others as its keys. */
json_t *catalogue_dormant(json_t *catalogue);

/* Whether any item has a selector. `catalogue` may be NULL in all three. */
bool catalogue_varies(json_t *catalogue);

/* A new object with the same items, and "selected": true or false in place of each `select`. */
json_t *catalogue_bind(json_t *catalogue, const struct target *target);
#endif
