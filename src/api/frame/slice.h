/* Answers that take too long for one turn of the loop. Such an answer step keeps its progress in
 * the request, works until its slice is over and returns ANSWER_UNFINISHED. It is called again,
 * with the same `out`, on a later turn. The fleet may change in between, so it keeps names and no
 * pointers. */
#ifndef API_FRAME_SLICE_H
#define API_FRAME_SLICE_H
#include "api/frame/request.h"

/* Call this once for each item. It reads the clock only now and then, so each slice makes some
 * progress. */
bool slice_is_over(struct request *request);

/* Visit the subclouds after the last one that this request has visited, in order of name, until the
 * slice is over. Returns whether none is left. */
bool slice_walk_fleet(struct request *request,
                      void (*visit)(void *context, const struct subcloud *), void *context);
#endif
