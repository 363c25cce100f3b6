/* The real HTTP server at the other end of a socket pair. Its event loop never runs, so none of
 * its deadlines can pass. */
#ifndef FUZZ_HTTP_TRIAL_H
#define FUZZ_HTTP_TRIAL_H
#include "fuzz.h"

/* Send the bytes on a new connection: at once, or with `cuts` in pieces. A POST is read as a form.
 * `heard` gets what the handler saw of each request that arrived whole: "METHOD PATH QUERY\n",
 * then the body, with "\n--NAME\n" before each part of a form. */
void http_trial(const char *bytes, size_t length, struct rng *cuts, struct buf *heard);
#endif
