/* What the files behind dcmanager_dialect share. */
#ifndef DCMANAGER_ROUTES_ROUTES_H
#define DCMANAGER_ROUTES_ROUTES_H
#include "api/frame/request.h"

#define DC_PARALLEL_MAX 5000

extern const struct route dc_keystone_routes[], dc_subcloud_routes[], dc_group_routes[],
    dc_strategy_routes[], dc_option_routes[], dc_patch_routes[], dc_software_routes[];

extern const char *const dc_apply_types[]; /* "parallel", "serial", NULL. */

/* As in struct dialect. */
const struct entry *dc_authenticate(const struct fleet *fleet, struct http_exchange *exchange);

/* A client with paths of its own, and its own way to read a refusal. */
struct dc_client {
    bool (*owns)(const char *path);
    void (*refuse)(struct http_exchange *exchange, unsigned status, const struct error *err);
    void (*refuse_path)(struct http_exchange *exchange);
};

extern const struct dc_client dc_software_client, dc_sw_patch_client;

/* An RFC 3339 time as dcmanager writes it; null for NULL. */
json_t *dc_time(const char *rfc3339);

/* Copy `created_at` and `updated_at` of a note, which may be NULL, under dcmanager's keys. */
void dc_put_times(json_t *view, const json_t *note);

/* The answer to a deletion. */
route_answer dc_answer_null;

/* A subcloud, and the list of all in a group (or, for NULL, in the fleet). They must be numbered.
 */
json_t *dc_subcloud_view(const struct fleet *fleet, const struct subcloud *subcloud);
int dc_answer_subclouds(struct request *request, const struct group *group, struct buf *out);
route_answer dc_answer_alarms;

/* Why a path that has `word` in it is not served. A table ends with a NULL word, for any path. */
struct dc_refusal {
    const char *word, *why;
};

const char *dc_refusal_for(const struct dc_refusal *refusals, const char *path);
#endif
