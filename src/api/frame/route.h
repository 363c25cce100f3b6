/* What a route is, and how the route for a request is found. */
#ifndef API_FRAME_ROUTE_H
#define API_FRAME_ROUTE_H
#include "core/core.h"

#define PATH_NAMES_MAX 2
#define ANSWER_UNFINISHED 1 /* See slice.h. */
#define ANSWER_WAITS 2      /* The step is called again after request_resume(). */

struct request;

/* Each role may do all that the later ones may. A route that names no role is for admins. */
enum role { ROLE_ADMIN, ROLE_READER, ROLE_ANYONE };

enum body_size {
    BODY_NONE,
    BODY_TINY,  /* A JSON object from a sender who has yet to show a token. */
    BODY_FORM,  /* multipart/form-data, read as an object of texts. */
    BODY_SMALL, /* A JSON object, parsed on the loop. */
    BODY_LARGE, /* A JSON object, parsed and freed on the pool. */
};

/* A request goes through a route's steps in this order, and stops at the first that fails. */
typedef int route_prepare(struct request *request, struct error *err);
typedef int route_fetch(struct request *request, struct error *err);
typedef int route_plan(struct request *request, const struct core *core, struct change *change,
                       struct error *err);
typedef int route_answer(struct request *request, struct buf *out, struct error *err);
typedef int route_stream(struct request *request, struct error *err);

struct route {
    const char *method;
    /* Each {name} matches one segment. At the end, {name...} matches the rest and "/?" a slash or
     * none. */
    const char *path;
    enum role role;
    bool outlasts_lease; /* The route still answers when the lease has lapsed. */
    bool is_urgent;      /* Its reply is short, and goes before those of other routes. */

    const struct field *query; /* The query's parameters, or NULL. */
    bool paged;                /* The route also takes `limit` and `cursor`. */
    enum body_size body;
    const struct field *keys; /* The body's keys; NULL leaves them for the steps to check. */

    route_prepare *prepare; /* Optional: just after the body is parsed, on the same thread. */
    route_fetch *fetch;     /* Optional: on the loop. It may wait, or be unfinished. */
    route_plan *plan;       /* Optional: at the head of the writer's queue. */
    route_answer *answer;   /* On the loop, once any change is committed and applied. */
    route_stream *stream;   /* Instead of `answer`: it replies by itself, with a stream. */

    /* Instead of all those steps, for a body too large for memory: it takes over the exchange (see
     * upload.h) and borrows the request. */
    void (*upload)(struct request *request);

    unsigned status;          /* On success; 200 if 0. */
    const char *content_type; /* JSON if NULL. */
};

/* The route for a method and an encoded path. If there is none, `allowed` gets the methods that
 * the path does take, joined by commas. */
const struct route *route_find(const struct route *const *tables, const char *method,
                               const char *path, struct buf *allowed);

/* Decode what the route's {names} matched. The caller frees them, even after a failure. */
int route_read_names(const struct route *route, const char *path, char *names[PATH_NAMES_MAX],
                     struct error *err);

/* The route's path that is nearest to a mistyped one, or NULL. */
const char *route_guess(const struct route *const *tables, const char *path);
#endif
