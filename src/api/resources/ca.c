/* The controller's root CA: its state, and the start of a rotation. */
#include <stdlib.h>

#include "api/frame/walk.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"
#include "checks/kinds.h"
#include "sys/clock.h"

/* The reply has no pages, so it names only the most urgent offline hosts, and counts the rest. */
#define OFFLINE_NAMED_MAX 20

/* The offline hosts whose certificates expire soonest, then those whose date is not known. */
struct offline_hosts {
    json_t *named;
    int64_t expires_wall_ms[OFFLINE_NAMED_MAX + 1]; /* The last is for the one that drops out. */
    size_t total;
};

static int64_t expires_wall_ms(const struct host *host)
{
    const struct audit *audit = index_find(&host->target.audits, DC_CERT_CHECK);
    return audit && audit->expires_wall_ms ? audit->expires_wall_ms : NEVER;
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

static enum walk_next add_if_offline(void *context, const void *subcloud, const void *part)
{
    (void)subcloud;
    struct offline_hosts *offline = context;
    const struct host *host = part;
    if (!host || !host->spec.key || host->link)
        return WALK_ON;
    size_t place = json_array_size(offline->named);
    int64_t wall_ms = expires_wall_ms(host);
    for (; place > 0 && offline->expires_wall_ms[place - 1] > wall_ms; place--)
        offline->expires_wall_ms[place] = offline->expires_wall_ms[place - 1];
    offline->expires_wall_ms[place] = wall_ms;
    if (place < OFFLINE_NAMED_MAX) {
        json_array_insert_new(offline->named, place, view_offline(host));
        json_array_remove(offline->named, OFFLINE_NAMED_MAX);
    }
    offline->total++;
    return WALK_ON;
}

static void free_offline(void *context)
{
    struct offline_hosts *offline = context;
    json_decref(offline->named);
    free(offline);
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct offline_hosts *offline = request->progress;
    if (!offline) {
        offline = request_keep(request, NEW(struct offline_hosts), free_offline);
        offline->named = json_array();
    }
    if (!walk_advance(request, walk_of_targets(request, add_if_offline, offline)))
        return ANSWER_UNFINISHED;
    const struct api_config *config = &request->api->resources->config;
    json_t *view = config->ca_describe(config->context);
    json_put(view, "offline",
             json_pack("{sI sO}", "total", (json_int_t)offline->total, "hosts", offline->named));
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
