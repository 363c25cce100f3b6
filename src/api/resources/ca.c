/* The controller's root CA: its state, and the start of a rotation. */
#include "api/frame/request.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"
#include "checks/kinds.h"
#include "sys/clock.h"

/* The reply has no pages, so it names only the most urgent offline hosts, and counts the rest. */
#define OFFLINE_NAMED_MAX 20

/* The offline hosts whose certificates expire soonest, then those whose date is not known. */
struct offline_hosts {
    const struct host *named[OFFLINE_NAMED_MAX + 1]; /* The last is for the one that drops out. */
    size_t total;
};

static int64_t expires_wall_ms(const struct host *host)
{
    const struct audit *audit = index_find(&host->target.audits, DC_CERT_CHECK);
    return audit && audit->expires_wall_ms ? audit->expires_wall_ms : NEVER;
}

static void add_offline(struct offline_hosts *offline, const struct host *host)
{
    size_t names = offline->total < OFFLINE_NAMED_MAX ? offline->total : OFFLINE_NAMED_MAX;
    int64_t wall_ms = expires_wall_ms(host);
    for (; names > 0 && expires_wall_ms(offline->named[names - 1]) > wall_ms; names--)
        offline->named[names] = offline->named[names - 1];
    offline->named[names] = host;
    offline->total++;
}

static json_t *view_offline(const struct host *host)
{
    struct explanation known = {0};
    const struct audit *audit = index_find(&host->target.audits, DC_CERT_CHECK);
    if (audit)
        audit_explain(audit, clock_now(), &known);
    static const char *const warnings[] = {
        [EXPIRY_NONE] = NULL, [EXPIRY_SOON] = "expiring", [EXPIRY_PAST] = "expired"};
    return json_pack("{ss ss so ss?}", "subcloud", host->subcloud->name, "host", host->name,
                     "expires_at", json_time(known.last_known.certificate.expires_wall_ms),
                     "warning", warnings[known.last_known.certificate.expiry]);
}

static json_t *describe_offline(const struct fleet *fleet)
{
    struct offline_hosts offline = {0};
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
            if (host->spec.key && !host->link)
                add_offline(&offline, host);
        }
    }
    json_t *named = json_array();
    for (size_t i = 0; i < offline.total && i < OFFLINE_NAMED_MAX; i++)
        json_array_append_new(named, view_offline(offline.named[i]));
    return json_pack("{sI so}", "total", (json_int_t)offline.total, "hosts", named);
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const struct api_config *config = &request->api->resources->config;
    json_t *view = config->ca_describe(config->context);
    json_put(view, "offline", describe_offline(core_fleet(request->core)));
    return answer_with(out, view);
}

static int plan_rotation(struct request *request, const struct core *core, struct change *change,
                         struct error *err)
{
    (void)core;
    const struct api_config *config = &request->api->resources->config;
    return config->ca_plan_rotation(config->context, json_get_flag(request->body, "compromised"),
                                    change, err);
}

static const struct field rotate_keys[] = {{.name = "compromised", .type = FIELD_FLAG}, {0}};

const struct route ca_routes[] = {
    {"GET", "/api/v1/ca", ROLE_READER, .answer = show},
    {"POST", "/api/v1/ca/rotate", ROLE_ADMIN, .body = BODY_SMALL, .keys = rotate_keys,
     .plan = plan_rotation, .answer = show, .status = 202},
    {0},
};
