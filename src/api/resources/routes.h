/* The routes of each resource, in a table that ends with a row with no path. A new resource is
 * declared here, listed in api/router.c and described in openapi.yaml. */
#ifndef API_RESOURCES_ROUTES_H
#define API_RESOURCES_ROUTES_H
#include "api/frame/route.h"

extern const struct route alarm_routes[];
extern const struct route apply_routes[];
extern const struct route audit_routes[];
extern const struct route backup_routes[];
extern const struct route ca_routes[];
extern const struct route certificate_routes[];
extern const struct route diff_routes[];
extern const struct route event_routes[];
extern const struct route file_routes[];
extern const struct route history_routes[];
extern const struct route host_routes[];
extern const struct route join_token_routes[];
extern const struct route metric_routes[];
extern const struct route overview_routes[];
extern const struct route patch_routes[];
extern const struct route revert_routes[];
extern const struct route rollout_routes[];
extern const struct route secret_routes[];
extern const struct route sign_in_routes[];
extern const struct route spec_routes[];
extern const struct route status_routes[];
extern const struct route subcloud_routes[];
extern const struct route user_routes[];
extern const struct route why_routes[];
#endif
