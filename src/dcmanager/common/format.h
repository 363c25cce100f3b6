/* The words and forms that several of dcmanager's resources have in common. */
#ifndef DCMANAGER_COMMON_FORMAT_H
#define DCMANAGER_COMMON_FORMAT_H
#include "api/frame/route.h"

/* The most subclouds at once that a group or a strategy may ask for. More is refused with 400. */
#define DC_PARALLEL_MAX 5000

extern const char *const dc_apply_types[]; /* "parallel", "serial", NULL. */

/* An RFC 3339 time as dcmanager writes it; null for NULL. */
json_t *dc_time(const char *rfc3339);

/* Copy `created_at` and `updated_at` of a note, which may be NULL, under dcmanager's keys. */
void dc_put_times(json_t *view, const json_t *note);

route_answer dc_answer_null; /* dcmanager's answer to a deletion. */
#endif
