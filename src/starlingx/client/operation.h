/* An operation is one poll, probe or round of a fix: a series of requests to one subcloud's
 * services. It is written as a chain of steps, each of which ends by doing exactly one thing:
 * sending a request, or ending the operation. A reply that is not a well-formed success ends the
 * operation with an error, so a step never takes a failure for an empty list. */
#ifndef STARLINGX_CLIENT_OPERATION_H
#define STARLINGX_CLIENT_OPERATION_H
#include "starlingx/client/caller.h"
#include "starlingx/client/keystone.h"
#include "sys/file_store.h"

#define HTTP_BAD_REQUEST 400

struct stx {
    struct core *core;
    struct file_store *files;
    struct keystone *keystone;
};

struct stx_op;
typedef void stx_step(struct stx_op *op);

struct stx_request {
    enum service service;
    const char *path;   /* Begins with a slash. It is copied. */
    const char *method; /* NULL for GET. Any other is a write. */
    json_t *body;       /* Optional. Taken over. */
    json_t *upload; /* Optional: the {id, sha256} of a stored patch. It must outlive the call. */

    const char *list;    /* Optional: the reply is the array under this key, from every page. */
    bool may_be_missing; /* A 404 gives the next step a NULL reply. */
    stx_step *rescue;    /* Optional: takes a failure, in `failure`, and the operation goes on. */
    bool despite_abort;  /* A write that helps to call the fix off. */
    int64_t timeout_ms;  /* Optional. */
};

struct stx_op {
    /* These fields are for the steps. */
    struct probe_run *run;
    struct stx_fix *fix;            /* NULL in a probe, which cannot write. */
    json_t *reply;                  /* The reply to the last request. */
    long status;                    /* Of that reply, or 0 if none came. */
    json_t *notes;                  /* An object, for what one step leaves to a later one. */
    struct service_catalog catalog; /* After any reply, or after stx_op_log_in(). */
    struct error failure;
    stx_step *continuation; /* Where a helper of several steps goes on when it is done. */

    /* Set by rounds.c, and asked just before each write is sent. If it says no, it has ended the
     * operation. */
    bool (*may_send_write)(struct stx_op *op);

    /* The rest is operation.c's. */
    struct stx *stx;
    char *subcloud;
    stx_step *next;
    struct grant_waiter waiter;
    struct stx_request request;
    struct http_kept_connection kept_connection;
    char *path;
    size_t pages;
    size_t values_read; /* In all pages, since their items are kept. */
    char *token;
    uint64_t token_serial;
    bool token_replaced, has_more_pages;
};

/* `input` may be NULL. */
struct probe_run *stx_op_start(const struct stx_caller *caller, stx_step *first, json_t *input,
                               struct stx_fix *fix, int64_t timeout_ms);

/* A failure is ERROR_UNAVAILABLE if asking again may help, and ERROR_CONFLICT if a write was
 * refused, by the subcloud or because it is not `managed`. */
void stx_op_send(struct stx_op *op, struct stx_request request, stx_step *next);
void stx_op_get(struct stx_op *op, enum service service, const char *path, stx_step *next);
void stx_op_list(struct stx_op *op, enum service service, const char *path, const char *key,
                 stx_step *next);

/* What sysinv lists under `key` for a host, which is a row of its /v1/ihosts. */
void stx_op_list_of_host(struct stx_op *op, json_t *host, const char *key, stx_step *next);

/* Send no request: only log in, learn the catalog and set run->trusted. */
void stx_op_log_in(struct stx_op *op, stx_step *next);

void stx_op_conclude(struct stx_op *op, json_t *facts); /* Takes over the facts. */
void stx_op_fail(struct stx_op *op, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fail because the reply lacks this key, or has it with the wrong type. */
void stx_op_fail_for_key(struct stx_op *op, const char *key);

/* A peer's text as one short line that is fit to be a fact; NULL if the key holds no text. */
json_t *fact_text(json_t *object, const char *key);
#endif
