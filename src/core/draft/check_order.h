/* Which checks must be fixed before which: a check follows those that it `needs`, and a service
 * follows the files that it watches. */
#ifndef CORE_DRAFT_CHECK_ORDER_H
#define CORE_DRAFT_CHECK_ORDER_H
#include "core/model/rollout.h"

/* Whether `check` needs `other`, however indirectly, or watches a file of its. */
bool check_follows(const struct fleet *fleet, const struct check *check, const struct check *other);

/* Whether the check needs or watches anything at all. Most do not. */
bool check_may_follow(const struct check *check);

/* Whether `check` watches a file that `other` dictates. */
bool check_watches(const struct check *check, const struct check *other);

/* A new list of the same names, each after those that it follows, and otherwise in the order given.
 * Every name must be a check's. */
json_t *checks_in_order(const struct fleet *fleet, const json_t *names);
#endif
