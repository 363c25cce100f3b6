/* An inquiry that talks to one subcloud's services. Like an inquiry it is a chain of steps, each of
 * which ends by doing exactly one thing: asking, or ending the errand. Whatever is not a
 * well-formed success ends it with an error, so a step never takes a failure for an empty list. */
#ifndef STARLINGX_CLIENT_OPERATION_H
#define STARLINGX_CLIENT_OPERATION_H
#include "starlingx/client/keystone.h"
#include "starlingx/stx.h"

#define HTTP_BAD_REQUEST 400

struct stx {
    struct core *core;
    struct file_store *files;
    struct keystone *keystone;
};

struct errand;
typedef void errand_step(struct errand *errand);

struct question {
    enum service service;
    const char *path;   /* From the host's root. Copied. */
    const char *method; /* NULL for GET. Any other is a write. */
    json_t *body;       /* Optional. Taken over. */
    json_t *upload; /* Optional: the {id, sha256} of a stored patch. It must outlive the call. */

    const char *list;    /* Optional: the reply is the array under this key, from every page. */
    bool may_be_missing; /* A 404 gives the next step a NULL reply. */
    errand_step *rescue; /* Optional: takes a failure, in `failure`, and the errand goes on. */
    bool despite_abort;  /* A write that helps to call the fix off. */
    int64_t timeout_ms;  /* Optional. */
};

struct errand {
    /* For steps. */
    struct inquiry *inquiry;
    struct stx_fix *fix;    /* NULL in a probe, which cannot write. */
    json_t *reply;          /* To the last question. */
    long status;            /* Of that reply, or 0 if none came. */
    json_t *notes;          /* An object, for what one step leaves to a later one. */
    struct catalog catalog; /* Once a question has been answered, or after errand_log_in(). */
    struct error failure;
    errand_step *with_sw_patch, *with_usm; /* For choose_patch_service(). */

    /* For fix.c: asked as each write is about to leave. If it says no, it has ended the errand. */
    bool (*let_write_leave)(struct errand *errand);

    /* The rest is errand.c's. */
    struct stx *stx;
    char *subcloud;
    errand_step *next;
    struct pass_waiter waiter;
    struct question question;
    struct http_keepalive line;
    char *path;
    size_t pages;
    size_t values_read; /* In all pages, since their items are kept. */
    char *token;
    uint64_t token_serial;
    bool token_replaced, has_more_pages;
};

/* `input` may be NULL. */
struct inquiry *errand_start(const struct stx_visit *visit, errand_step *first, json_t *input,
                             struct stx_fix *fix, int64_t timeout_ms);

/* A failure is ERROR_UNAVAILABLE if asking again may help, and ERROR_CONFLICT if a write was
 * refused, by the subcloud or because it is not `managed`. */
void errand_ask(struct errand *errand, struct question question, errand_step *next);
void errand_get(struct errand *errand, enum service service, const char *path, errand_step *next);
void errand_list(struct errand *errand, enum service service, const char *path, const char *key,
                 errand_step *next);

/* What sysinv lists under `key` for a host, which is a row of its /v1/ihosts. */
void errand_list_of_host(struct errand *errand, json_t *host, const char *key, errand_step *next);

/* Only learn the catalog, and set inquiry->trusted. */
void errand_log_in(struct errand *errand, errand_step *next);

void errand_conclude(struct errand *errand, json_t *facts); /* Takes over the facts. */
void errand_fail(struct errand *errand, const char *format, ...) PRINTF_LIKE(2, 3);

/* For a reply that lacks this key, or has it with the wrong type. */
void errand_fail_for_key(struct errand *errand, const char *key);

/* A peer's text as one short line that is fit to be a fact; NULL if the key holds no text. */
json_t *fact_text(json_t *object, const char *key);
#endif
