/* The controller's root CA: its state, and the start of a rotation. */
#include <string.h>

#include "api/request.h"
#include "checks/kinds.h"
#include "sys/clock.h"

#define OFFLINE_NAMED_MAX 20

/* Keeps the soonest to expire, in order, and after them those whose date is not known. */
static void list_offline(json_t *named, const struct host *host, struct instant now)
{
    struct explanation known = {0};
    const struct audit *audit = index_find(&host->audits, DC_CERT_CHECK);
    if (audit)
        audit_explain(audit, now, &known);
    static const char *const warnings[] = {
        [EXPIRY_NONE] = NULL, [EXPIRY_SOON] = "expiring", [EXPIRY_PAST] = "expired"};
    json_t *item = json_pack("{ss ss so ss?}", "subcloud", host->subcloud->name, "host", host->name,
                             "expires_at", json_time(known.last_known.expires_wall_ms), "warning",
                             warnings[known.last_known.expiry]);

    size_t place = json_array_size(named);
    const char *date = json_get_text(item, "expires_at");
    for (; date && place > 0; place--) {
        const char *before = json_get_text(json_array_get(named, place - 1), "expires_at");
        if (before && strcmp(before, date) <= 0)
            break;
    }
    json_array_insert_new(named, place, item);
    json_array_remove(named, OFFLINE_NAMED_MAX);
}

static json_t *describe_offline(const struct fleet *fleet)
{
    json_t *named = json_array();
    json_int_t total = 0;
    struct instant now = clock_now();
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
            if (host->spec.key && !host->link) {
                list_offline(named, host, now);
                total++;
            }
        }
    }
    return json_pack("{sI so}", "total", total, "hosts", named);
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const struct api_config *config = &request->api->config;
    json_t *view = config->ca_describe(config->context);
    json_put(view, "offline", describe_offline(&request->core->fleet));
    return answer_with(out, view);
}

static int plan_rotation(struct request *request, const struct core *core, struct change *change,
                         struct error *err)
{
    (void)core;
    const struct api_config *config = &request->api->config;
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
