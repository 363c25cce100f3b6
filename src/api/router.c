/* Muster's own API: the table that names every resource. */
#include "api/frame/router.h"
#include "api/api.h"
#include "api/resources/dashboard.h"
#include "api/resources/routes.h"

static const struct route *const tables[] = {
    status_routes, subcloud_routes, why_routes,     host_routes,        spec_routes,
    apply_routes,  audit_routes,    user_routes,    secret_routes,      join_token_routes,
    file_routes,   rollout_routes,  alarm_routes,   certificate_routes, event_routes,
    metric_routes, patch_routes,    ca_routes,      sign_in_routes,     overview_routes,
    backup_routes, diff_routes,     history_routes, revert_routes,      NULL,
};

static void refuse_path(struct http_exchange *exchange)
{
    const char *path = http_path(exchange);
    const char *nearest = route_guess(tables, path);
    if (nearest)
        http_refuse(exchange, 404, "there is no route %.200s; did you mean %s?", path, nearest);
    else
        http_refuse(exchange, 404, "there is no route %.200s; openapi.yaml lists them all", path);
}

const struct router muster_router = {
    .routes = tables,
    .serve_static = dashboard_serve,
    .authenticate = token_authenticate,
    .refuse_path = refuse_path,
};
