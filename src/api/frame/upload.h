/* Streams a request's body into the file store, on the pool and in constant memory. */
#ifndef API_FRAME_UPLOAD_H
#define API_FRAME_UPLOAD_H
#include "api/frame/request.h"

/* Each file of a form keeps a descriptor open until the request ends. A form with more gets 400. */
#define UPLOAD_FILES_MAX 32

/* Called once the file is stored and synced, if the client is still there. It must reply. */
typedef void upload_stored(struct api *api, struct http_exchange *exchange, const char *sha256,
                           uint64_t size);

/* Take over an authorized exchange. `expected` is the hash that the body must have, or NULL. */
void upload_start(struct api *api, struct http_exchange *exchange, const char *expected,
                  upload_stored *stored);

struct file_draft;

/* For a caller that looks at the content before it is stored. */
struct draft_receiver {
    /* If set, the body is a form with a file in each part. This may refuse a part by its name. */
    int (*part)(void *context, const char *name, struct error *err);
    /* The body is all there, in at least one draft. The drafts, though not their array, are now
     * the receiver's. It must reply, now or later. */
    void (*received)(void *context, struct file_draft *const *drafts, size_t count);
    void (*ended)(void *context); /* Called exactly once, when the exchange ends. */
    void *context;
};

void upload_to_draft(struct api *api, struct http_exchange *exchange,
                     const struct draft_receiver *receiver);
#endif
