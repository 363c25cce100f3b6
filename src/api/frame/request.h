/* A request that has been let in, as a route's steps see it. */
#ifndef API_FRAME_REQUEST_H
#define API_FRAME_REQUEST_H
#include "api/api.h"
#include "api/frame/route.h"
#include "api/resources/dashboard.h"
#include "http/server.h"
#include "sys/pool.h"

/* A listening socket. It is its servers' context. */
struct door {
    struct api *api;
    const struct dialect *dialect;
    struct http_server **servers; /* The last takes new connections. */
    size_t server_count;
    bool secure;
    unsigned char key[32]; /* Random, for a dialect to sign what it hands out. */
    struct door *next;
};

struct api {
    struct api_config config;
    struct door *doors;
    size_t large_bytes;     /* Set aside for the large bodies in progress. */
    struct list unfinished; /* Requests that wait for the next slice of their answer. */
    struct event *slice_due;
    struct list followers; /* Of the event stream. */
    size_t follower_count;
    uint64_t noticed_seq;
    json_t *archive_totals; /* See events.c. May be NULL. */
    struct {
        size_t uploads;
        size_t adding;    /* Of those: past their check, and not yet in the catalogue. */
        json_t *released; /* Hashes of files that wait to be removed, or NULL. */
    } patches;
    struct dashboard dashboard;
    bool backing_up;
    bool stopping;     /* Also while the lease has lapsed, when alarms are still shown. */
    bool core_is_gone; /* It may have been freed. */
};

/* It lasts while its exchange does or the pool or the writer has it, so a client may leave at any
 * moment. It owns everything below `route`. */
struct request {
    struct api *api;
    struct core *core;
    struct http_exchange *exchange; /* NULL once that has ended. */
    const struct route *route;

    char *user; /* NULL on a route for anyone. */
    enum role role;
    char *names[PATH_NAMES_MAX]; /* From the path. */
    json_t *query;               /* Canonical, as base/schema.h has it. */
    struct selector *selector;   /* From the query's `select`. */
    json_t *body;

    /* What one step leaves for the next. */
    struct fleet_file *file;
    json_t *report;
    char *secret;

    void *progress; /* See request_keep(). */

    /* For request.c and slice.c alone. */
    void (*progress_free)(void *progress);
    struct {
        struct list link; /* In api.unfinished. */
        struct buf out;
        int64_t began_ms;
        size_t items;
        char *last_subcloud;
    } slice;
    size_t references;
    size_t large_bytes;
    struct buf text;
    char *part; /* Of a form: the name of the part that `text` holds. */
    struct job job;
    struct write write;
    bool unreadable; /* The pool failed to read the body, with `problem`. */
    struct error problem;
};

/* Fails with ERROR_UNAVAILABLE while the controller starts or stops, or its lease has lapsed. The
 * second lets pass a route that is served even then. */
int api_check_ready(const struct api *api, struct error *err);
int api_check_open(const struct api *api, const struct route *route, struct error *err);

/* Reply with the status that stands for the kind of error. */
void api_reply_error(struct http_exchange *exchange, const struct error *err);

/* Whether the exchange may use the route just now; if not, it has been refused. *user is NULL on
 * a route for anyone. */
bool api_authorize(struct api *api, struct http_exchange *exchange, const struct route *route,
                   const struct entry **user);
const char *api_bearer_token(const struct http_exchange *exchange); /* Or NULL. */
enum role user_role(const struct entry *user);

/* Take an authorized exchange through its route's steps. */
void request_start(struct api *api, struct http_exchange *exchange, const struct route *route,
                   const struct entry *user);

/* For a step that goes on over several turns, such as a stream: keep `progress` as
 * request->progress until the request ends. Returns it. */
void *request_keep(struct request *request, void *progress, void (*progress_free)(void *progress));

/* Have the answer step called again, in a later turn. */
void request_resume(struct request *request);

/* Give one unfinished answer its next slice. It is api.slice_due's callback. */
void request_resume_next(evutil_socket_t fd, short what, void *context);

/* For the end of an answer step: write `value`, drop the reference to it and return 0. */
int answer_with(struct buf *out, json_t *value);

/* Answer steps that several resources share: the name that the path ends with, as deleted; and
 * request->report. */
route_answer answer_deleted, answer_report;
#endif
