#include "starlingx/client/operation.h"

#include <openssl/x509_vfy.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json_foreign.h"
#include "starlingx/client/reply.h"

/* A subcloud is not trusted to end a reply or a list. These three bound the memory and the time
 * that one can take, and beyond any of them the operation fails. */
#define PAGE_BYTES_MAX ((size_t)4 << 20)
#define PAGES_MAX 100
#define LIST_ITEMS_MAX 20000

/* Facts are stored and shown, so a subcloud's text is cut to this length. */
#define FACT_BYTES_MAX 128

/* A shorter token is not masked in replies, since it might match honest text. */
#define TOKEN_BYTES_MIN 16

/* A write may carry a whole patch, so it gets longer than a read. After either timeout, the next
 * round asks the subcloud how far it has come. */
#define FIX_READ_TIMEOUT_MS MINUTE_MS
#define WRITE_TIMEOUT_MS (15 * MINUTE_MS)

#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_NOT_FOUND 404

static void forget_request(struct stx_op *op)
{
    json_decref(op->request.body);
    op->request = (struct stx_request){0};
    xstrset(&op->path, NULL);
    op->pages = 0;
    op->values_read = 0;
    op->token_replaced = false;
}

static void release(void *state)
{
    struct stx_op *op = state;
    list_remove(&op->waiter.link);
    forget_request(op);
    http_kept_connection_fini(&op->kept_connection);
    catalog_fini(&op->catalog);
    json_decref(op->reply);
    json_decref(op->notes);
    free(op->token);
    free(op->subcloud);
}

void stx_op_conclude(struct stx_op *op, json_t *facts)
{
    op->run->facts = facts;
    probe_run_conclude(op->run);
}

void stx_op_fail(struct stx_op *op, const char *format, ...)
{
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    error_set(&op->failure, "%s", text.data);
    buf_fini(&text);
    probe_run_fail(op->run, &op->failure);
}

static void name_request(const struct stx_op *op, struct error *err)
{
    const struct stx_request *request = &op->request;
    error_prefix(err, "%s, %s %.*s", service_names[request->service],
                 request->method ? request->method : "GET", (int)strcspn(op->path, "?"), op->path);
}

void stx_op_fail_for_key(struct stx_op *op, const char *key)
{
    error_set(&op->failure, "the reply has no usable \"%s\"", key);
    name_request(op, &op->failure);
    probe_run_fail(op->run, &op->failure);
}

json_t *fact_text(json_t *object, const char *key)
{
    const char *text = json_get_text(object, key);
    if (!text)
        return NULL;
    char clean[FACT_BYTES_MAX];
    text_clean(clean, sizeof(clean), text, strlen(text));
    return json_text(clean);
}

static void fail_request(struct probe_run *run)
{
    struct stx_op *op = run->state;
    op->failure = run->err;
    name_request(op, &op->failure);
    if (op->request.rescue)
        op->request.rescue(op);
    else
        probe_run_fail(run, &op->failure);
}

static void get_grant(struct stx_op *op, uint64_t rejected_serial)
{
    op->status = 0;
    op->run->awaited = "no answer from Keystone";
    keystone_get_grant(op->stx->keystone, op->subcloud, rejected_serial, &op->waiter);
}

/* Only the link's path is used, since a service behind the proxy names its own plain port. So the
 * token goes nowhere but to the catalog's endpoint. */
static int follow_link(struct stx_op *op, const char *link, struct error *err)
{
    const char *authority = strstr(link, "://");
    const char *path = authority ? strchr(authority + strlen("://"), '/') : link;
    if (!path || path[0] != '/')
        return error_set(err, "the link to the next page has no path");
    if (++op->pages == PAGES_MAX)
        return error_set(err, "the list has more than %d pages", PAGES_MAX);
    xstrset(&op->path, path);
    return 0;
}

static int take_page(struct stx_op *op, json_t *page, struct error *err)
{
    json_t *items = json_object_get(page, op->request.list);
    if (!json_is_array(items))
        return error_set(err, "the reply has no list \"%s\"", op->request.list);
    if (!op->reply)
        op->reply = json_array();
    json_array_extend(op->reply, items);
    if (json_array_size(op->reply) > LIST_ITEMS_MAX)
        return error_set(err, "the list has more than %d items", LIST_ITEMS_MAX);
    const char *link = json_get_text(page, "next");
    op->has_more_pages = link && *link;
    return op->has_more_pages ? follow_link(op, link, err) : 0;
}

/* A service may quote the token in a complaint, which readers and the log then get. */
static void mask_token(struct buf *body, const char *token)
{
    size_t length = strlen(token);
    if (length < TOKEN_BYTES_MIN || body->length == 0)
        return;
    char *at = body->data, *end = at + body->length;
    for (; (at = memmem(at, (size_t)(end - at), token, length)); at += length)
        memset(at, '*', length);
}

/* This runs on a thread. */
static int read_reply(struct probe_run *run, struct error *err)
{
    struct stx_op *op = run->state;
    mask_token(&run->response.body, op->token);
    size_t values_left = JSON_FOREIGN_VALUES_MAX - op->values_read;
    json_t *reply = reply_read(&run->response, op->request.method != NULL, &values_left, err);
    op->values_read = JSON_FOREIGN_VALUES_MAX - values_left;
    buf_fini(&run->response.body);
    if (!reply)
        return -1;
    if (!op->request.list) {
        op->reply = reply;
        return 0;
    }
    int rc = take_page(op, reply, err);
    json_decref(reply);
    return rc;
}

static void reply_was_read(struct probe_run *run)
{
    struct stx_op *op = run->state;
    if (op->has_more_pages)
        get_grant(op, 0);
    else
        op->next(op);
}

/* VIM rejects a token with an empty 403. Its refusal of a user who lacks a role has a body. */
static bool rejects_token(const struct stx_op *op)
{
    return op->status == HTTP_UNAUTHORIZED ||
           (op->status == HTTP_FORBIDDEN && op->request.service == SERVICE_VIM &&
            op->run->response.body.length == 0);
}

static void answered(struct probe_run *run)
{
    struct stx_op *op = run->state;
    op->status = run->response.status;
    op->has_more_pages = false;
    if (rejects_token(op) && !op->token_replaced) {
        op->token_replaced = true;
        get_grant(op, op->token_serial);
    } else if (op->status == HTTP_NOT_FOUND && op->request.may_be_missing && !op->pages) {
        op->next(op);
    } else {
        probe_run_offload(run, read_reply, reply_was_read);
    }
}

/* Rollouts pass over a subcloud that is not managed; this test guards such a subcloud even
 * if a rollout fails to. */
static int check_sendable(const struct stx_op *op, struct error *err)
{
    const struct subcloud *subcloud =
        index_find(&core_fleet(op->stx->core)->subclouds, op->subcloud);
    bool may_write = op->fix && subcloud && subcloud->spec.management == MANAGEMENT_MANAGED;
    if (op->request.method && !may_write)
        return error_as(err, ERROR_CONFLICT, "not sent, since %s is not managed", op->subcloud);
    if (!op->catalog.addresses[op->request.service])
        return error_set(err, "Keystone's catalog gives this service no admin endpoint with HTTPS");
    return 0;
}

static int64_t timeout_ms(const struct stx_op *op)
{
    if (op->request.timeout_ms || !op->fix)
        return op->request.timeout_ms;
    return op->request.method ? WRITE_TIMEOUT_MS : FIX_READ_TIMEOUT_MS;
}

/* Every request but a login leaves from here. */
static void send_request(struct stx_op *op)
{
    struct probe_run *run = op->run;
    const struct stx_request *request = &op->request;
    if (request->method && op->may_send_write && !op->may_send_write(op))
        return;
    int fd = -1;
    if (check_sendable(op, &run->err) < 0 ||
        (request->upload &&
         (fd = file_store_read_now(op->stx->files, json_get_text(request->upload, "sha256"),
                                   &run->err)) < 0)) {
        fail_request(run);
        return;
    }
    struct buf body = {0};
    if (request->body)
        json_write(&body, request->body);
    char *url = xasprintf("https://%s%s", op->catalog.addresses[request->service], op->path);
    char *file_name = xasprintf("%s.patch", json_get_text_or(request->upload, "id", ""));
    const struct http_upload upload = {.field = "file", .file_name = file_name, .fd = fd};
    char *token_header = xasprintf("X-Auth-Token: %s", op->token);
    const char *const headers[] = {token_header, "Accept: application/json",
                                   request->body ? "Content-Type: application/json" : NULL, NULL};
    probe_run_fetch(run,
                    (struct http_request){.url = url,
                                          .method = request->method,
                                          .headers = headers,
                                          .kept_connection = &op->kept_connection,
                                          .body = request->method && fd < 0 ? &body : NULL,
                                          .upload = fd < 0 ? NULL : &upload,
                                          .timeout_ms = timeout_ms(op),
                                          .reply_bytes_max = PAGE_BYTES_MAX},
                    answered);
    if (fd >= 0)
        close(fd);
    buf_fini(&body);
    free(token_header);
    free(file_name);
    free(url);
}

static void take_grant(struct grant_waiter *waiter, const struct keystone_grant *grant,
                       const struct error *err)
{
    struct stx_op *op = CONTAINER_OF(waiter, struct stx_op, waiter);
    struct probe_run *run = op->run;
    run->awaited = NULL;
    if (err) {
        probe_run_fail(run, err);
        return;
    }
    xstrset(&op->token, grant->token);
    op->token_serial = grant->serial;
    catalog_copy(&op->catalog, &grant->catalog);
    X509_STORE_free(run->trusted);
    run->trusted = grant->trusted && X509_STORE_up_ref(grant->trusted) ? grant->trusted : NULL;
    run->rescue = op->path ? fail_request : NULL;
    if (op->path)
        send_request(op);
    else
        op->next(op);
}

void stx_op_send(struct stx_op *op, struct stx_request request, stx_step *next)
{
    forget_request(op);
    op->path = xstrdup(request.path);
    op->request = request;
    op->next = next;
    json_set_ref(&op->reply, NULL);
    get_grant(op, 0);
}

void stx_op_get(struct stx_op *op, enum service service, const char *path, stx_step *next)
{
    stx_op_list(op, service, path, NULL, next);
}

void stx_op_list(struct stx_op *op, enum service service, const char *path, const char *key,
                 stx_step *next)
{
    stx_op_send(op, (struct stx_request){.service = service, .path = path, .list = key}, next);
}

void stx_op_list_of_host(struct stx_op *op, json_t *host, const char *key, stx_step *next)
{
    const char *uuid = json_get_text_or(host, "uuid", "");
    if (name_check("host", uuid, &op->failure) < 0) { /* It goes into a path. */
        stx_op_fail(op, "sysinv lists a host with no usable UUID");
        return;
    }
    char *path = xasprintf("/v1/ihosts/%s/%s", uuid, key);
    stx_op_list(op, SERVICE_SYSINV, path, key, next);
    free(path);
}

void stx_op_log_in(struct stx_op *op, stx_step *next)
{
    stx_op_send(op, (struct stx_request){0}, next);
}

static void begin(struct probe_run *run)
{
    struct stx_op *op = run->state;
    op->next(op);
}

struct probe_run *stx_op_start(const struct stx_caller *caller, stx_step *first, json_t *input,
                               struct stx_fix *fix, int64_t timeout_ms)
{
    static const struct network_probe probe = {
        .start = begin, .state_bytes = sizeof(struct stx_op), .release = release};
    struct probe_run *run =
        probe_run_start(caller->network, &probe, input, timeout_ms, caller->done, caller->context);
    *(struct stx_op *)run->state = (struct stx_op){.run = run,
                                                   .fix = fix,
                                                   .notes = json_object(),
                                                   .stx = caller->stx,
                                                   .subcloud = xstrdup(caller->subcloud),
                                                   .next = first,
                                                   .waiter.ready = take_grant};
    return run;
}
