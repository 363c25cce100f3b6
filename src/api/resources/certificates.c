/* Every audit whose last known verdict has an expiry date, soonest first. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/frame/input.h"
#include "api/frame/page.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"
#include "sys/clock.h"

#define DATE_DIGITS 15 /* Of wall milliseconds, up to the year 9999. */

static const char *const expiry_words[] = {
    [EXPIRY_NONE] = "valid", [EXPIRY_SOON] = "expiring", [EXPIRY_PAST] = "expired", NULL};

struct certificate_row {
    char *cursor; /* Sorts as the list does. */
    const struct audit *audit;
};

struct certificate_rows {
    struct certificate_row *items;
    size_t count;
    const struct request *request;
    struct instant now;
    int expiry; /* The filter, from input_choice(). */
};

/* Time moves on even where no audit can be made, so the expiry is judged afresh. */
static enum expiry expiry_of(const struct audit *audit, struct instant now)
{
    struct verdict verdict;
    binding_judge(audit->binding, &audit->facts, now.wall_ms, &verdict);
    return verdict.certificate.expiry;
}

static bool is_wanted(const struct certificate_rows *rows, const struct audit *audit)
{
    const struct selector *selector = rows->request->selector;
    return audit->expires_wall_ms > 0 &&
           (audit->host ? host_is_selected(audit->host, selector)
                        : subcloud_is_selected(audit->subcloud, selector)) &&
           (rows->expiry < 0 || input_allows(rows->expiry, expiry_of(audit, rows->now)));
}

static void gather(struct certificate_rows *rows, const struct index *audits)
{
    INDEX_FOREACH(const struct audit, audit, audits) {
        if (!is_wanted(rows, audit))
            continue;
        if ((rows->count & (rows->count - 1)) == 0) /* A power of two, or none. */
            rows->items =
                xreallocarray(rows->items, 2 * rows->count + 1, sizeof(struct certificate_row));
        rows->items[rows->count++] = (struct certificate_row){
            xasprintf("%0*" PRId64 "/%s/%s/%s", DATE_DIGITS, audit->expires_wall_ms,
                      audit->subcloud->name, audit->host ? audit->host->name : "", audit->name),
            audit};
    }
}

static int compare_rows(const void *a, const void *b)
{
    return strcmp(((const struct certificate_row *)a)->cursor,
                  ((const struct certificate_row *)b)->cursor);
}

static json_t *view(const struct audit *audit, struct instant now)
{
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

    struct certificate_rows rows = {.request = request,
                                    .now = clock_now(),
                                    .expiry = input_choice(request->query, "expiry", expiry_words)};
    INDEX_FOREACH(const struct subcloud, subcloud, &core_fleet(request->core)->subclouds) {
        gather(&rows, &subcloud->target.audits);
        INDEX_FOREACH(const struct host, host, &subcloud->hosts)
            gather(&rows, &host->target.audits);
    }
    if (rows.count > 0)
        qsort(rows.items, rows.count, sizeof(struct certificate_row), compare_rows);

    struct page page;
    page_begin(&page, request, out);
    for (size_t i = 0; i < rows.count; i++) {
        const struct certificate_row *row = &rows.items[i];
        if (page_offer(&page, strcmp(row->cursor, page.cursor) > 0))
            page_add(&page, view(row->audit, rows.now), row->cursor);
        else
            free(row->cursor);
    }
    free(rows.items);
    return page_end(&page);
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
