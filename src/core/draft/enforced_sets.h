/* Which enforced checks share a standing rollout. A file and the service that watches it must be
 * changed, soaked and undone together, and so must a check and what it needs. Unrelated checks stay
 * apart, so that a bad spec stops only its own enforcement. */
#ifndef CORE_DRAFT_ENFORCED_SETS_H
#define CORE_DRAFT_ENFORCED_SETS_H
#include "core/model/rollout.h"

/* A new list of requests (request.h), each {checks, policy}. */
json_t *enforced_sets(const struct fleet *fleet);
#endif
