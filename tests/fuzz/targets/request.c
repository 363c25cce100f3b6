/* The bytes of an HTTP connection: heads, queries, bodies and malformed forms. */
#include "http_trial.h"

void fuzz(struct input input)
{
    struct buf at_once = {0}, in_pieces = {0};
    struct rng cuts = rng_of(input);
    http_trial(input.bytes, input.length, NULL, &at_once);
    http_trial(input.bytes, input.length, &cuts, &in_pieces);

    /* libmicrohttpd may give up on bad input sooner in one case, but must not read it otherwise. */
    size_t shared = at_once.length < in_pieces.length ? at_once.length : in_pieces.length;
    assert(memcmp(buf_text(&at_once), buf_text(&in_pieces), shared) == 0);
    buf_fini(&at_once);
    buf_fini(&in_pieces);
}
