/* Shares the loop among requests, so that no number of them keeps it from pulses.
 *
 * Each call of a route's step is a slice. Once the slices of one turn have used up its time,
 * further requests wait in queues for a later turn.
 *
 * A step that may take long keeps its progress in the request, works until its slice is over and
 * returns ANSWER_UNFINISHED. It is called again, with the same `out`, on a later turn. The fleet
 * may change in between, so it keeps names and no pointers; walk.h does that for it. */
#ifndef API_FRAME_SLICE_H
#define API_FRAME_SLICE_H
#include "api/frame/request.h"

/* Call this after each piece of work, so that every slice makes some progress. */
bool slice_is_over(const struct request *request);

/* Whether this turn has no time left for another slice. */
bool slices_are_spent(const struct api *api);

/* These enclose any work on the loop for a request. */
void slice_begin(struct request *request);
void slice_end(struct request *request);

/* Whether a request that has just arrived may have a slice at once. */
bool slice_is_free(const struct request *request);

/* Have the request wait for a slice: for a short one, or after ANSWER_UNFINISHED for a long one. */
void slice_await(struct request *request);
void slice_await_long(struct request *request);

/* The request has ended, which may let others go on. */
void slice_leave(struct request *request);

/* For api.slice_due's callback: call `run` on the waiting requests for which this turn has time. */
void slices_run(struct api *api, void (*run)(struct request *request));
#endif
