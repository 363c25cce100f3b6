/* The probe of the kind `http`. */
#include <stdlib.h>
#include <string.h>

#include "probes/inquiry.h"
#include "probes/login.h"
#include "probes/trust.h"

#define PARSED_BYTES_MAX ((size_t)1 << 20)
#define DISCARDED_BYTES_MAX ((size_t)16 << 20)
#define VALUE_BYTES_MAX 160

static void release(void *login)
{
    login_fini(login);
}

static json_t *member(json_t *parent, const char *name)
{
    struct error not_an_index;
    int64_t index;
    if (json_is_array(parent) && text_to_count(name, 0, INT32_MAX, &index, &not_an_index) == 0)
        return json_array_get(parent, (size_t)index);
    return json_object_get(parent, name);
}

/* RFC 6901. Returns NULL if nothing is there. */
static json_t *follow(json_t *value, const char *pointer)
{
    while (value && *pointer == '/') {
        struct buf name = {0};
        for (pointer++; *pointer && *pointer != '/'; pointer++) {
            if (pointer[0] == '~' && pointer[1])
                buf_add_text(&name, *++pointer == '1' ? "/" : "~");
            else
                buf_add_char(&name, *pointer);
        }
        value = member(value, buf_text(&name));
        buf_fini(&name);
    }
    return value;
}

static void note_value(json_t *facts, json_t *value)
{
    size_t flags = JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(15);
    char *text =
        json_is_string(value) ? xstrdup(json_string_value(value)) : json_dumps(value, flags);
    char start[VALUE_BYTES_MAX];
    text_clean(start, sizeof(start), text, strlen(text));
    json_put_text(facts, "value", start);
    json_put_text(facts, "sha256", digest_of(text, strlen(text)).hex);
    if (json_is_real(value))
        json_object_set(facts, "number", value);
    free(text);
}

static int read_body(struct inquiry *inquiry, struct error *err)
{
    (void)err;
    const struct buf *body = &inquiry->response.body;
    json_t *document = json_loadb(buf_text(body), body->length, JSON_DECODE_ANY, NULL);
    json_t *value = follow(document, json_get_text(inquiry->input, "pointer"));
    json_put_text(inquiry->facts, "body", value ? "value" : document ? "no-value" : "not-json");
    if (value)
        note_value(inquiry->facts, value);
    json_decref(document);
    return 0;
}

static void answered(struct inquiry *inquiry)
{
    struct error err;
    if (login_check_status(inquiry->state, inquiry->response.status, &err) < 0) {
        inquiry_fail(inquiry, &err);
        return;
    }
    inquiry->facts = json_pack("{sI}", "status", (json_int_t)inquiry->response.status);
    if (json_get_text(inquiry->input, "pointer"))
        inquiry_offload(inquiry, read_body, inquiry_conclude);
    else
        inquiry_conclude(inquiry);
}

static void ask(struct inquiry *inquiry)
{
    bool needs_body = json_get_text(inquiry->input, "pointer") != NULL;
    struct http_request request = {
        .url = json_get_text_or(inquiry->input, "url", ""),
        .reply_bytes_max = needs_body ? PARSED_BYTES_MAX : DISCARDED_BYTES_MAX,
        .discard_reply = !needs_body,
    };
    login_apply(inquiry->state, &request);
    inquiry_fetch(inquiry, request, answered);
}

static int prepare(struct inquiry *inquiry, struct error *err)
{
    if (login_read_secret(inquiry->state, inquiry->input, err) < 0)
        return -1;
    if (!text_starts_with(json_get_text_or(inquiry->input, "url", ""), "https://"))
        return 0;
    inquiry->trusted = trust_get_named(inquiry->trust_cache, inquiry->input, "ca", err);
    return inquiry->trusted ? 0 : -1;
}

static void start(struct inquiry *inquiry)
{
    inquiry_offload(inquiry, prepare, ask);
}

const struct probe http_probe = {
    .kind = "http",
    .network = &(const struct network_probe){.start = start,
                                             .state_bytes = sizeof(struct login),
                                             .release = release,
                                             .files = HTTP_CALL_FILES},
};
