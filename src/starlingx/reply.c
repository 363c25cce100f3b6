#include "starlingx/reply.h"

#define HTTP_BAD_GATEWAY 502
#define HTTP_GATEWAY_TIMEOUT 504

static const char *complaint_in(json_t *reply)
{
    const char *text = json_get_text_or(reply, "faultstring", json_get_text(reply, "error"));
    return text && *text ? text : NULL;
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

json_t *reply_read(const struct http_response *response, bool was_write, struct error *err)
{
    const struct buf *body = &response->body;
    json_t *reply = was_write && body->length == 0
                        ? json_object()
                        : json_loadb(buf_text(body), body->length, 0, NULL);
    bool succeeded = response->status / 100 == 2;
    if (succeeded && reply && !has_error(reply))
        return reply;

    json_t *nested = json_loads(json_get_text_or(reply, "error_message", ""), 0, NULL);
    const char *complaint = complaint_in(nested ? nested : reply);
    enum error_kind kind = kind_of(response->status, was_write);
    if (!succeeded)
        error_as(err, kind, "status %ld%s%.400s", response->status, complaint ? ": " : "",
                 complaint ? complaint : "");
    else if (reply)
        error_as(err, kind, "%.400s", complaint ? complaint : "the reply has `error` set");
    else
        error_as(err, kind, "the reply is not JSON");
    json_decref(nested);
    json_decref(reply);
    return NULL;
}
