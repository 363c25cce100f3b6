#include "starlingx/client/operation.h"

#include <openssl/x509_vfy.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json_foreign.h"
#include "starlingx/client/reply.h"

#define PAGE_BYTES_MAX ((size_t)4 << 20)
#define PAGES_MAX 100
#define LIST_ITEMS_MAX 20000
#define FACT_BYTES_MAX 128
#define TOKEN_BYTES_MIN 16 /* A shorter one might match honest text. */
#define FIX_READ_TIMEOUT_MS MINUTE_MS
#define WRITE_TIMEOUT_MS (15 * MINUTE_MS)
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_NOT_FOUND 404

static void forget_question(struct errand *errand)
{
    json_decref(errand->question.body);
    errand->question = (struct question){0};
    xstrset(&errand->path, NULL);
    errand->pages = 0;
    errand->values_read = 0;
    errand->token_replaced = false;
}

static void release(void *state)
{
    struct errand *errand = state;
    list_remove(&errand->waiter.link);
    forget_question(errand);
    http_keepalive_fini(&errand->line);
    catalog_fini(&errand->catalog);
    json_decref(errand->reply);
    json_decref(errand->notes);
    free(errand->token);
    free(errand->subcloud);
}

void errand_conclude(struct errand *errand, json_t *facts)
{
    errand->inquiry->facts = facts;
    inquiry_conclude(errand->inquiry);
}

void errand_fail(struct errand *errand, const char *format, ...)
{
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    error_set(&errand->failure, "%s", text.data);
    buf_fini(&text);
    inquiry_fail(errand->inquiry, &errand->failure);
}

static void name_question(const struct errand *errand, struct error *err)
{
    const struct question *question = &errand->question;
    error_prefix(err, "%s, %s %.*s", service_names[question->service],
                 question->method ? question->method : "GET", (int)strcspn(errand->path, "?"),
                 errand->path);
}

void errand_fail_for_key(struct errand *errand, const char *key)
{
    error_set(&errand->failure, "the reply has no usable \"%s\"", key);
    name_question(errand, &errand->failure);
    inquiry_fail(errand->inquiry, &errand->failure);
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

static void fail_question(struct inquiry *inquiry)
{
    struct errand *errand = inquiry->state;
    errand->failure = inquiry->err;
    name_question(errand, &errand->failure);
    if (errand->question.rescue)
        errand->question.rescue(errand);
    else
        inquiry_fail(inquiry, &errand->failure);
}

static void get_pass(struct errand *errand, uint64_t spurned)
{
    errand->status = 0;
    errand->inquiry->awaited = "no answer from Keystone";
    keystone_get_pass(errand->stx->keystone, errand->subcloud, spurned, &errand->waiter);
}

/* Only the link's path is used, since a service behind the proxy names its own plain port. So the
 * token goes nowhere but to the catalog's endpoint. */
static int follow_link(struct errand *errand, const char *link, struct error *err)
{
    const char *authority = strstr(link, "://");
    const char *path = authority ? strchr(authority + strlen("://"), '/') : link;
    if (!path || path[0] != '/')
        return error_set(err, "the link to the next page has no path");
    if (++errand->pages == PAGES_MAX)
        return error_set(err, "the list has more than %d pages", PAGES_MAX);
    xstrset(&errand->path, path);
    return 0;
}

static int take_page(struct errand *errand, json_t *page, struct error *err)
{
    json_t *items = json_object_get(page, errand->question.list);
    if (!json_is_array(items))
        return error_set(err, "the reply has no list \"%s\"", errand->question.list);
    if (!errand->reply)
        errand->reply = json_array();
    json_array_extend(errand->reply, items);
    if (json_array_size(errand->reply) > LIST_ITEMS_MAX)
        return error_set(err, "the list has more than %d items", LIST_ITEMS_MAX);
    const char *link = json_get_text(page, "next");
    errand->has_more_pages = link && *link;
    return errand->has_more_pages ? follow_link(errand, link, err) : 0;
}

/* A service may quote the token in a complaint, which readers and the log then get. */
static void blot_token(struct buf *body, const char *token)
{
    size_t length = strlen(token);
    if (length < TOKEN_BYTES_MIN || body->length == 0)
        return;
    char *at = body->data, *end = at + body->length;
    for (; (at = memmem(at, (size_t)(end - at), token, length)); at += length)
        memset(at, '*', length);
}

/* On a thread. */
static int read_reply(struct inquiry *inquiry, struct error *err)
{
    struct errand *errand = inquiry->state;
    blot_token(&inquiry->response.body, errand->token);
    size_t values_left = JSON_FOREIGN_VALUES_MAX - errand->values_read;
    json_t *reply =
        reply_read(&inquiry->response, errand->question.method != NULL, &values_left, err);
    errand->values_read = JSON_FOREIGN_VALUES_MAX - values_left;
    buf_fini(&inquiry->response.body);
    if (!reply)
        return -1;
    if (!errand->question.list) {
        errand->reply = reply;
        return 0;
    }
    int rc = take_page(errand, reply, err);
    json_decref(reply);
    return rc;
}

static void reply_was_read(struct inquiry *inquiry)
{
    struct errand *errand = inquiry->state;
    if (errand->has_more_pages)
        get_pass(errand, 0);
    else
        errand->next(errand);
}

/* VIM says so with an empty 403. Its refusal of a user who lacks a role has a body. */
static bool spurns_token(const struct errand *errand)
{
    return errand->status == HTTP_UNAUTHORIZED ||
           (errand->status == HTTP_FORBIDDEN && errand->question.service == SERVICE_VIM &&
            errand->inquiry->response.body.length == 0);
}

static void answered(struct inquiry *inquiry)
{
    struct errand *errand = inquiry->state;
    errand->status = inquiry->response.status;
    errand->has_more_pages = false;
    if (spurns_token(errand) && !errand->token_replaced) {
        errand->token_replaced = true;
        get_pass(errand, errand->token_serial);
    } else if (errand->status == HTTP_NOT_FOUND && errand->question.may_be_missing &&
               !errand->pages) {
        errand->next(errand);
    } else {
        inquiry_offload(inquiry, read_reply, reply_was_read);
    }
}

/* Rollouts pass over a subcloud that is not managed; this holds even if one should not. */
static int check_sendable(const struct errand *errand, struct error *err)
{
    const struct subcloud *subcloud =
        index_find(&errand->stx->core->fleet.subclouds, errand->subcloud);
    bool may_write = errand->fix && subcloud && subcloud->spec.management == MANAGEMENT_MANAGED;
    if (errand->question.method && !may_write)
        return error_as(err, ERROR_CONFLICT, "not sent, since %s is not managed", errand->subcloud);
    if (!errand->catalog.addresses[errand->question.service])
        return error_set(err, "Keystone's catalog gives this service no admin endpoint with HTTPS");
    return 0;
}

static int64_t timeout_ms(const struct errand *errand)
{
    if (errand->question.timeout_ms || !errand->fix)
        return errand->question.timeout_ms;
    return errand->question.method ? WRITE_TIMEOUT_MS : FIX_READ_TIMEOUT_MS;
}

/* Every request but a login leaves from here. */
static void send_question(struct errand *errand)
{
    struct inquiry *inquiry = errand->inquiry;
    const struct question *question = &errand->question;
    if (question->method && errand->let_write_leave && !errand->let_write_leave(errand))
        return;
    int fd = -1;
    if (check_sendable(errand, &inquiry->err) < 0 ||
        (question->upload &&
         (fd = file_store_read_now(errand->stx->files, json_get_text(question->upload, "sha256"),
                                   &inquiry->err)) < 0)) {
        fail_question(inquiry);
        return;
    }
    struct buf body = {0};
    if (question->body)
        json_write(&body, question->body);
    char *url =
        xasprintf("https://%s%s", errand->catalog.addresses[question->service], errand->path);
    char *file_name = xasprintf("%s.patch", json_get_text_or(question->upload, "id", ""));
    const struct http_upload upload = {.field = "file", .file_name = file_name, .fd = fd};
    char *token_header = xasprintf("X-Auth-Token: %s", errand->token);
    const char *const headers[] = {token_header, "Accept: application/json",
                                   question->body ? "Content-Type: application/json" : NULL, NULL};
    inquiry_fetch(inquiry,
                  (struct http_request){.url = url,
                                        .method = question->method,
                                        .headers = headers,
                                        .keepalive = &errand->line,
                                        .body = question->method && fd < 0 ? &body : NULL,
                                        .upload = fd < 0 ? NULL : &upload,
                                        .timeout_ms = timeout_ms(errand),
                                        .reply_bytes_max = PAGE_BYTES_MAX},
                  answered);
    if (fd >= 0)
        close(fd);
    buf_fini(&body);
    free(token_header);
    free(file_name);
    free(url);
}

static void take_pass(struct pass_waiter *waiter, const struct pass *pass, const struct error *err)
{
    struct errand *errand = CONTAINER_OF(waiter, struct errand, waiter);
    struct inquiry *inquiry = errand->inquiry;
    inquiry->awaited = NULL;
    if (err) {
        inquiry_fail(inquiry, err);
        return;
    }
    xstrset(&errand->token, pass->token);
    errand->token_serial = pass->serial;
    catalog_copy(&errand->catalog, &pass->catalog);
    X509_STORE_free(inquiry->trusted);
    inquiry->trusted = pass->trusted && X509_STORE_up_ref(pass->trusted) ? pass->trusted : NULL;
    inquiry->rescue = errand->path ? fail_question : NULL;
    if (errand->path)
        send_question(errand);
    else
        errand->next(errand);
}

void errand_ask(struct errand *errand, struct question question, errand_step *next)
{
    forget_question(errand);
    errand->path = xstrdup(question.path);
    errand->question = question;
    errand->next = next;
    json_hold(&errand->reply, NULL);
    get_pass(errand, 0);
}

void errand_get(struct errand *errand, enum service service, const char *path, errand_step *next)
{
    errand_list(errand, service, path, NULL, next);
}

void errand_list(struct errand *errand, enum service service, const char *path, const char *key,
                 errand_step *next)
{
    errand_ask(errand, (struct question){.service = service, .path = path, .list = key}, next);
}

void errand_list_of_host(struct errand *errand, json_t *host, const char *key, errand_step *next)
{
    const char *uuid = json_get_text_or(host, "uuid", "");
    if (name_check("host", uuid, &errand->failure) < 0) { /* It goes into a path. */
        errand_fail(errand, "sysinv lists a host with no usable UUID");
        return;
    }
    char *path = xasprintf("/v1/ihosts/%s/%s", uuid, key);
    errand_list(errand, SERVICE_SYSINV, path, key, next);
    free(path);
}

void errand_log_in(struct errand *errand, errand_step *next)
{
    errand_ask(errand, (struct question){0}, next);
}

static void begin(struct inquiry *inquiry)
{
    struct errand *errand = inquiry->state;
    errand->next(errand);
}

struct inquiry *errand_start(const struct stx_visit *visit, errand_step *first, json_t *input,
                             struct stx_fix *fix, int64_t timeout_ms)
{
    static const struct network_probe probe = {
        .start = begin, .state_bytes = sizeof(struct errand), .release = release};
    struct inquiry *inquiry =
        inquiry_start(visit->network, &probe, input, timeout_ms, visit->done, visit->context);
    *(struct errand *)inquiry->state = (struct errand){.inquiry = inquiry,
                                                       .fix = fix,
                                                       .notes = json_object(),
                                                       .stx = visit->stx,
                                                       .subcloud = xstrdup(visit->subcloud),
                                                       .next = first,
                                                       .waiter.ready = take_pass};
    return inquiry;
}
