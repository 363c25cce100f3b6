/* The controller's health, and the fleet in counts. */
#include "api/frame/access.h"
#include "api/frame/request.h"
#include "api/frame/view.h"
#include "api/resources/routes.h"

static int show_health(struct request *request, struct buf *out, struct error *err)
{
    (void)request, (void)err;
    return answer_with(out, json_pack("{ss}", "status", "ok"));
}

static int show_readiness(struct request *request, struct buf *out, struct error *err)
{
    return api_check_ready(request->api, err) < 0 ? -1 : show_health(request, out, err);
}

static json_t *count_subclouds(const struct fleet *fleet)
{
    static const char *const names[] = {"total", "online", "offline", NULL};
    size_t total = fleet->subclouds.count, online = fleet->totals.online;
    return view_counts(names, (size_t[]){total, online, total - online});
}

static json_t *count_checks(const struct fleet *fleet)
{
    json_t *checks = json_object();
    INDEX_FOREACH(const struct check, check, &fleet->checks)
        json_put(checks, check->name, view_counts(status_names, check->subclouds));
    return checks;
}

static json_t *count_rollouts(const struct core *core)
{
    size_t counts[ROLLOUT_STATE_COUNT];
    rollouts_count(core, counts);
    return view_counts(rollout_state_names, counts);
}

static int show_status(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const struct core *core = request->core;
    const struct fleet *fleet = core_fleet(core);
    json_t *audits = json_object();
    json_put_int(audits, "pending", (int64_t)core_gauges(core).audits_pending);
    json_put_int(audits, "standing", (int64_t)core_gauges(core).audits_standing);
    json_put_int(audits, "lag_ms", core_gauges(core).audit_lag_ms);

    json_t *status = json_object();
    json_put_text(status, "version", MUSTER_VERSION);
    json_put_int(status, "revision", (int64_t)fleet->revision);
    json_put_int(status, "epoch", (int64_t)core_epoch(core));
    json_put(status, "subclouds", count_subclouds(fleet));
    json_put(status, "sync", view_counts(status_names, fleet->totals.sync));
    json_put(status, "checks", count_checks(fleet));
    json_put(status, "hosts", view_counts(availability_names, fleet->totals.hosts));
    json_put(status, "alarms", view_counts(severity_names, fleet->totals.alarms));
    json_put(status, "rollouts", count_rollouts(core));
    json_put(status, "audits", audits);
    return answer_with(out, status);
}

const struct route status_routes[] = {
    {"GET", "/healthz", ROLE_ANYONE, .is_urgent = true, .answer = show_health},
    {"GET", "/readyz", ROLE_ANYONE, .is_urgent = true, .answer = show_readiness},
    {"GET", "/api/v1/status", ROLE_READER, .is_urgent = true, .answer = show_status},
    {0},
};
