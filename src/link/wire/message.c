#include "link/wire/message.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/duration.h"

json_t *message_new(const char *type)
{
    json_t *message = json_object();
    json_put_text(message, "type", type);
    return message;
}

int message_dispatch(const struct message_handler *handlers, const struct frame *frame,
                     void *context, struct error *err)
{
    json_t *message = json_parse(frame->payload, frame->length, err);
    if (!message)
        return error_prefix(err, "bad frame");

    const char *type = json_get_text(message, "type");
    while (handlers->type && !text_equal(handlers->type, type))
        handlers++;

    int rc = 0;
    if (!type)
        rc = error_invalid(err, "bad frame: a message is a JSON object with a \"type\"");
    else if (handlers->type)
        rc = handlers->handle(context, message, err);
    json_decref(message);
    return rc;
}

json_t *message_goodbye(const struct error *why)
{
    const char *code = "retry";
    if (why->kind == ERROR_DENIED)
        code = "denied";
    else if (why->kind == ERROR_INVALID)
        code = "invalid";

    json_t *message = message_new("goodbye");
    json_put_text(message, "code", code);
    json_put_text(message, "reason", why->text);
    return message;
}

int message_goodbye_error(const json_t *message, struct error *err)
{
    const char *code = json_get_text(message, "code");
    enum error_kind kind = ERROR_UNAVAILABLE;
    if (text_equal(code, "denied"))
        kind = ERROR_DENIED;
    else if (text_equal(code, "invalid"))
        kind = ERROR_INVALID;
    return error_as(err, kind, "%s", json_get_text_or(message, "reason", "no reason given"));
}

struct phrase message_hash_text(uint64_t hash)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof(phrase.text), "%016" PRIx64, hash);
    return phrase;
}

int64_t message_duration_or(const json_t *object, const char *key, int64_t fallback_ms)
{
    int64_t ms = json_get_int(object, key, 0);
    return ms > 0 && ms <= DURATION_MAX_MS ? ms : fallback_ms;
}
