#include "starlingx/client/reply.h"

#include "base/json_foreign.h"

#define HTTP_BAD_GATEWAY 502
#define HTTP_GATEWAY_TIMEOUT 504

static const char *complaint_in(json_t *reply)
{
    static const char *const keys[] = {"faultstring", "error", "error_message"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const char *text = json_get_text_or(reply, keys[i], "");
        if (*text)
            return text;
    }
    return NULL;
}

static bool has_error(json_t *reply)
{
    json_t *error = json_object_get(reply, "error");
    return error && !json_is_null(error) && !text_equal(json_string_value(error), "");
}

static enum error_kind kind_of(long status, bool was_write)
{
    if (status >= HTTP_BAD_GATEWAY && status <= HTTP_GATEWAY_TIMEOUT)
        return ERROR_UNAVAILABLE; /* The proxy is up before the service behind it. */
    return was_write ? ERROR_CONFLICT : ERROR_FAILED;
}

/* Some services put their complaint, as JSON, in a string. */
static json_t *nested_reply(json_t *reply, size_t *values_left)
{
    struct error ignored;
    struct buf text = {0};
    buf_add_text(&text, json_get_text_or(reply, "error_message", ""));
    json_t *nested = json_foreign_parse(&text, values_left, &ignored);
    buf_fini(&text);
    return nested;
}

json_t *reply_read(const struct http_response *response, bool was_write, size_t *values_left,
                   struct error *err)
{
    struct error unreadable;
    const struct buf *body = &response->body;
    json_t *reply = was_write && body->length == 0
                        ? json_object()
                        : json_foreign_parse(body, values_left, &unreadable);
    bool succeeded = response->status / 100 == 2;
    bool is_collection = json_is_object(reply) || json_is_array(reply);
    if (succeeded && is_collection && !has_error(reply))
        return reply;

    json_t *nested = nested_reply(reply, values_left);
    const char *complaint = complaint_in(json_is_object(nested) ? nested : reply);
    enum error_kind kind = kind_of(response->status, was_write);
    if (!succeeded)
        error_as(err, kind, "status %ld%s%.400s", response->status, complaint ? ": " : "",
                 complaint ? complaint : "");
    else if (is_collection)
        error_as(err, kind, "%.400s", complaint ? complaint : "the reply has `error` set");
    else
        error_as(err, kind, "%s", reply ? "the reply is no JSON object or list" : unreadable.text);
    json_decref(nested);
    json_decref(reply);
    return NULL;
}
