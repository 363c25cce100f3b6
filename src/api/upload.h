/* A request's body, streamed into the file store on the pool in constant memory. */
#ifndef API_UPLOAD_H
#define API_UPLOAD_H
#include "api/request.h"

/* Called once the file is stored and synced, if the client is still there. It must reply. */
typedef void upload_stored(struct api *api, struct http_exchange *exchange, const char *sha256,
                           uint64_t size);

/* Take over an authorized exchange. `expected` is the hash that the body must have, or NULL. */
void upload_start(struct api *api, struct http_exchange *exchange, const char *expected,
                  upload_stored *stored);

struct file_draft;

/* For a caller that looks at the content before it is stored. */
struct draft_taker {
    /* The body is all in `draft`, which is now the taker's. It must reply, now or later. */
    void (*received)(void *context, struct file_draft *draft);
    void (*ended)(void *context); /* The exchange has: exactly once, at any stage. */
    void *context;
    const char *part; /* If set, the body is a form with the file as this one part. */
};

void upload_to_draft(struct api *api, struct http_exchange *exchange,
                     const struct draft_taker *taker);
#endif
