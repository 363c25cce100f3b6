/* Bounds the memory of large replies, from their first slice until their clients have read them.
 * Each user has a budget, so one whose clients read nothing keeps only its own requests waiting. */
#ifndef API_FRAME_REPLY_BUDGET_H
#define API_FRAME_REPLY_BUDGET_H
#include "api/frame/request.h"

/* Count what the request's reply has grown to. The pool must not be writing it. */
void reply_budget_charge(struct request *request);

/* Returns whether anything had been counted. */
bool reply_budget_release(struct request *request);

/* Whether the request may add to its reply now. */
bool reply_budget_allows(const struct request *request);

/* Where a budget is used up, close the connections whose clients have stopped reading. */
void reply_budget_reclaim(struct api *api);
#endif
