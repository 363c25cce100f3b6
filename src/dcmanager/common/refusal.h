/* How StarlingX's clients are told that Muster does not do something, and what to use instead. */
#ifndef DCMANAGER_COMMON_REFUSAL_H
#define DCMANAGER_COMMON_REFUSAL_H
#include "http/server.h"

#define DC_NO_PRESTAGE                                                                            \
    "Muster does not prestage images. To send patches ahead, run `muster rollout start patching " \
    "--prestage`"

/* A client that has paths of its own, and its own way to read a refusal. The two functions that
 * refuse are as in struct router. */
struct dc_client {
    bool (*owns)(const char *path);
    void (*refuse)(struct http_exchange *exchange, unsigned status, const struct error *err);
    void (*refuse_path)(struct http_exchange *exchange);
};

/* Why a path that has `word` in it is not served. A table ends with a NULL word, for any path. */
struct dc_refusal {
    const char *word, *why;
};

const char *dc_refusal_for(const struct dc_refusal *refusals, const char *path);
#endif
