/* What each file of routes offers to dcmanager/router.c. A table ends with a row with no path. */
#ifndef DCMANAGER_ROUTES_ROUTES_H
#define DCMANAGER_ROUTES_ROUTES_H
#include "api/frame/request.h"
#include "dcmanager/common/refusal.h"

extern const struct route dc_group_routes[];
extern const struct route dc_keystone_routes[];
extern const struct route dc_option_routes[];
extern const struct route dc_patch_routes[];
extern const struct route dc_software_routes[];
extern const struct route dc_strategy_routes[];
extern const struct route dc_subcloud_routes[];

extern const struct dc_client dc_software_client, dc_sw_patch_client;

/* As `authenticate` in struct router, for the tokens that dc_keystone_routes issues. */
const struct entry *dc_authenticate(const struct fleet *fleet, struct http_exchange *exchange);
#endif
