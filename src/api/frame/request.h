/* Takes an authorized request through its route's steps: query, body, prepare, fetch, plan, answer.
 * The steps get it as a struct request. */
#ifndef API_FRAME_REQUEST_H
#define API_FRAME_REQUEST_H
#include "api/frame/answer.h"
#include "api/frame/frame.h"
#include "api/frame/route.h"
#include "base/digest.h"
#include "core/plan.h"
#include "http/server.h"

/* A request lasts as long as its exchange does, or the pool or the writer has it, so a client may
 * leave at any moment. It owns every field below `route`. */
struct request {
    struct api *api;
    struct core *core;
    struct http_exchange *exchange; /* NULL once the exchange has ended. */
    const struct route *route;

    char *user; /* NULL on a route for anyone. */
    enum role role;
    char *names[PATH_NAMES_MAX]; /* What the {names} of the route's path matched. */
    json_t *query;               /* Canonical, as base/schema.h has it. */
    struct selector *selector;   /* From the query's `select`. */
    json_t *body;

    /* What one step leaves for the next. */
    json_t *report;
    char *secret;

    void *progress; /* See request_keep(). */
    void *prepared; /* See request_keep_prepared(). */
    void *fetched;  /* See request_keep_fetched(). */

    /* For the frame alone. */
    void (*progress_free)(void *progress);
    void (*prepared_free)(void *prepared);
    void (*fetched_free)(void *fetched);
    enum { STAGE_BODY, STAGE_FETCH, STAGE_ANSWER } stage; /* What its next slice is for. */
    bool has_yielded; /* Its plan has been put off once, since the turn had no time left. */
    struct {
        struct list link; /* In one of api.queues. */
        struct buf out;
        int64_t began_ms;
        bool is_long;
    } slice;
    struct {
        char *item, *part;
    } place; /* Of its walk. */
    struct {
        struct list link; /* In api.large_replies. */
        size_t bytes;
    } charge;
    size_t references;
    size_t large_bytes;
    struct buf text;
    char *part; /* Of a form: the name of the part that `text` holds. */
    struct job job;
    void (*pool_work)(struct request *request);
    json_t *(*make_reply)(struct request *request);
    struct write write;
    struct change discarded; /* What a dry run has planned. */
    bool unreadable;         /* The body could not be read, and `problem` says why. */
    struct error problem;
};

/* Take an authorized exchange through its route's steps. */
void request_start(struct api *api, struct http_exchange *exchange, const struct route *route,
                   const struct entry *user);

/* For a step that goes on over several turns, such as a stream: keep `progress` as
 * request->progress until the request ends. Returns it. */
void *request_keep(struct request *request, void *progress, void (*progress_free)(void *progress));

/* For the prepare step: keep what it made of the body as request->prepared. That may be as large as
 * the body, so it is freed with the body, which for a large one is on the pool. */
void request_keep_prepared(struct request *request, void *prepared,
                           void (*prepared_free)(void *prepared));

/* The same for what a step reads from the database or gathers from the fleet, as request->fetched.
 */
void request_keep_fetched(struct request *request, void *fetched,
                          void (*fetched_free)(void *fetched));

/* For the plan step: the change to fill in. That is `change`, or for a dry run one that is never
 * committed, and is freed with the body. */
struct change *request_change(struct request *request, struct change *change);

/* Make request->secret, a token for the reply to show once. Returns the hash to keep of it. */
struct digest request_make_secret(struct request *request);

/* Have the fetch or answer step called again, in a later turn. */
void request_resume(struct request *request);

/* For such a step with work that blocks: run `work` on a pool, and then call the step again.
 * Returns ANSWER_WAITS, or -1 if the controller is stopping. The request and what it keeps last
 * until then, even if the client leaves. */
int request_work_on(struct request *request, struct pool *pool,
                    void (*work)(struct request *request), struct error *err);

/* For the end of an answer step whose reply takes long to make or to write: have the pool call
 * `make`, and write the new reference that it returns. The step is not called again. Returns as
 * request_work_on(). */
int request_reply_from_pool(struct request *request, json_t *(*make)(struct request *request),
                            struct error *err);

/* Give waiting requests their slices. It is api.slice_due's callback. */
void request_resume_next(evutil_socket_t fd, short what, void *api);
#endif
