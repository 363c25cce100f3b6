/* A strategy's --subject and --expiry-date for a new Kubernetes root CA. A StarlingX subcloud makes
 * its own CA from them. A check with a `root` expects that certificate and no other, so for such a
 * check the options can only describe it. */
#ifndef DCMANAGER_STRATEGY_GOAL_ROOT_CA_H
#define DCMANAGER_STRATEGY_GOAL_ROOT_CA_H
#include "core/core.h"

/* Refuse options that the check, or one of these subclouds (the keys), cannot honour. */
int dc_root_check(const struct fleet *fleet, const struct check *check, const json_t *extra,
                  const json_t *subclouds, struct error *err);

/* A new object with the rollout's options for the root CA that these checks (names) have made. */
json_t *dc_root_options(const struct fleet *fleet, const json_t *extra, const json_t *checks);
#endif
