/* The diffs in a dry run's report, for the routes that plan a fleet file. */
#ifndef API_RESOURCES_REPORT_DIFFS_H
#define API_RESOURCES_REPORT_DIFFS_H
#include "api/frame/request.h"

/* For the prepare step. Take the fleet file out of request->body, and return it; or NULL. What
 * stays is a dry run's "x-contents": the files that were not uploaded, as content_diff.h describes
 * them. */
json_t *report_diffs_split_body(struct request *request, struct error *err);

/* For the pool. Each change in request->report gains its "diffs", and its `before` and `after` lose
 * the content that those tell of. Returns a new reference to the report. */
json_t *report_diffs_add(struct request *request);
#endif
