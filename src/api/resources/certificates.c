/* Every audit whose last known verdict has an expiry date, soonest first. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/frame/input.h"
#include "api/frame/page.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"
#include "sys/clock.h"

#define DATE_DIGITS 15 /* Of wall milliseconds, up to the year 9999. */

static const char *const expiry_words[] = {
    [EXPIRY_NONE] = "valid", [EXPIRY_SOON] = "expiring", [EXPIRY_PAST] = "expired", NULL};

/* A cursor is "DATE/SUBCLOUD/HOST/CHECK", in which HOST may be empty. */
#define CURSOR_BYTES (DATE_DIGITS + 3 * (1 + NAME_LENGTH_MAX) + 1)

struct certificate_filter {
    struct request *request;
    struct instant now;
    int expiry; /* From input_choice(). */
};

/* Time moves on even where no audit can be made, so the expiry is judged afresh. */
static enum expiry expiry_of(const struct audit *audit, struct instant now)
{
    struct verdict verdict;
    binding_judge(audit->binding, &audit->facts, now.wall_ms, &verdict);
    return verdict.certificate.expiry;
}

static bool matches(const void *item, const void *context)
{
    const struct audit *audit = item;
    const struct certificate_filter *filter = context;
    return audit->expires_wall_ms > 0 &&
           (filter->expiry < 0 || input_allows(filter->expiry, expiry_of(audit, filter->now)));
}

static enum walk_next rank_target(void *context, const void *item, const void *part)
{
    const struct certificate_filter *filter = context;
    const struct selector *selector = filter->request->selector;
    const struct subcloud *subcloud = item;
    const struct host *host = part;
    const struct index *audits = host ? &host->target.audits : &subcloud->target.audits;
    if (audits->count == 0 ||
        !(host ? host_is_selected(host, selector) : subcloud_is_selected(subcloud, selector)))
        return WALK_ON;
    INDEX_FOREACH(const struct audit, audit, audits) {
        if (!matches(audit, filter))
            continue;
        char cursor[CURSOR_BYTES];
        snprintf(cursor, sizeof(cursor), "%0*" PRId64 "/%s/%s/%s", DATE_DIGITS,
                 audit->expires_wall_ms, subcloud->name, host ? host->name : "", audit->name);
        page_rank(filter->request, cursor);
    }
    return WALK_ON;
}

static const void *find_ranked(const char *cursor, const struct request *request)
{
    char copy[CURSOR_BYTES], *rest = copy;
    snprintf(copy, sizeof(copy), "%s", strchr(cursor, '/') + 1);
    const struct subcloud *subcloud =
        index_find(&core_fleet(request->core)->subclouds, strsep(&rest, "/"));
    const char *host_name = strsep(&rest, "/");
    if (!subcloud)
        return NULL;
    if (!host_name[0])
        return index_find(&subcloud->target.audits, rest);
    const struct host *host = index_find(&subcloud->hosts, host_name);
    return host ? index_find(&host->target.audits, rest) : NULL;
}

static json_t *view(const void *found, struct request *request)
{
    (void)request;
    const struct audit *audit = found;
    struct instant now = clock_now();
    struct explanation known;
    audit_explain(audit, now, &known);
    json_t *item = json_object();
    json_put(item, "expires_at", json_time(audit->expires_wall_ms));
    json_put_int(item, "days_left", max_ms(audit->expires_wall_ms - now.wall_ms, 0) / DAY_MS);
    json_put_text(item, "expiry", expiry_words[known.last_known.certificate.expiry]);
    json_put_text(item, "certificate", known.last_known.certificate.name);
    json_put_text(item, "subcloud", audit->subcloud->name);
    json_put_text(item, "host", audit->host ? audit->host->name : NULL);
    json_put_text(item, "check", audit->name);
    json_put_text(item, "status", status_names[known.status]);
    json_put_text(item, "reason", known.reason);
    json_put(item, "observed_at", json_time(known.observed_wall_ms));
    return item;
}

static const struct field list_query[] = {
    SELECT_PARAMETER,
    {.name = "expiry", .type = FIELD_WORD, .words = expiry_words},
    {0},
};

static int list_certificates(struct request *request, struct buf *out, struct error *err)
{
    const char *cursor = json_get_text(request->query, "cursor");
    if (cursor && strspn(cursor, "0123456789") != DATE_DIGITS)
        return error_invalid(err, "cursor: give the `next` of the page before");

    struct certificate_filter filter = {request, clock_now(),
                                        input_choice(request->query, "expiry", expiry_words)};
    struct page_source listing = {
        .matches = matches, .filter = &filter, .view = view, .find = find_ranked};
    return page_list_sorted(request, walk_of_targets(request, rank_target, &filter), &listing, out);
}

static int show_service_ca(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    return answer_with(
        out, json_pack("{ss}", "certificate", request->api->resources->config.service_ca));
}

const struct route certificate_routes[] = {
    {"GET", "/api/v1/service-ca", ROLE_READER, .answer = show_service_ca},
    {"GET", "/api/v1/certificates", ROLE_READER, .query = list_query, .paged = true,
     .answer = list_certificates},
    {0},
};
