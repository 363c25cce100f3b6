/* How a route ends: with a JSON value, with one of the answer steps that several resources share,
 * or with an error. */
#ifndef API_FRAME_ANSWER_H
#define API_FRAME_ANSWER_H
#include "api/frame/route.h"
#include "http/server.h"

/* For the end of an answer step: write `value`, drop the reference to it and return 0. */
int answer_with(struct buf *out, json_t *value);

/* Add `dry_run` and the fleet's `revision` to request->report. */
void answer_finish_report(struct request *request);

route_answer answer_deleted; /* {"deleted": the last name in the path} */
route_answer answer_report;  /* request->report, finished. */

/* Reply with the status that stands for the kind of error. */
void api_reply_error(struct http_exchange *exchange, const struct error *err);
#endif
