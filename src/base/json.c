#include "base/json.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/duration.h"

void json_setup(void)
{
    json_set_alloc_funcs(xmalloc, free);
    json_object_seed(0); /* Seed it now, before there are threads. */
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *json_get_text_or(const json_t *object, const char *key, const char *fallback)
{
    const char *text = json_get_text(object, key);
    return text ? text : fallback;
}

int64_t json_get_int(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool json_get_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

int64_t json_get_duration_ms(const json_t *object, const char *key, int64_t fallback_ms)
{
    struct error ignored;
    int64_t ms;
    const char *text = json_get_text(object, key);
    return text && duration_parse(text, &ms, &ignored) == 0 ? ms : fallback_ms;
}

bool json_list_has(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (text_equal(json_string_value(json_array_get(list, i)), text))
            return true;
    }
    return false;
}

json_t *json_list_find(const json_t *list, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (text_equal(json_get_text(json_array_get(list, i), key), text))
            return json_array_get(list, i);
    }
    return NULL;
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (!value) {
        size_t length = strlen(text);
        char *clean = xmalloc(length + 4);
        text_clean_lines(clean, length + 4, text, length);
        value = json_string(clean);
        free(clean);
    }
    return value;
}

json_t *json_time(int64_t wall_ms)
{
    return wall_ms ? json_string(time_text(wall_ms).text) : json_null();
}

void json_put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value ? value : json_null());
}

void json_put_text(json_t *object, const char *key, const char *text)
{
    json_put(object, key, json_text(text));
}

void json_put_int(json_t *object, const char *key, int64_t value)
{
    json_put(object, key, json_integer(value));
}

void json_put_flag(json_t *object, const char *key, bool value)
{
    json_put(object, key, json_boolean(value));
}

json_t *json_object_within(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_put(object, key, json_object());
    return json_object_get(object, key);
}

void json_set_ref(json_t **slot, json_t *value)
{
    json_incref(value);
    json_decref(*slot);
    *slot = value;
}

json_t *json_parse(const char *text, size_t length, struct error *err)
{
    json_error_t problem;
    json_t *value =
        json_loadb(text ? text : "", length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);
    if (!value) {
        /* jansson goes on to quote the input, which may be a secret. */
        const char *quote = strstr(problem.text, " near ");
        int shown = quote ? (int)(quote - problem.text) : (int)strlen(problem.text);
        error_invalid(err, "bad JSON at line %d, column %d: %.*s", problem.line, problem.column,
                      shown, problem.text);
    }
    return value;
}

json_t *json_parse_secret(const char *text)
{
    if (text && text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    return text ? json_loads(text, 0, NULL) : NULL;
}

static int append(const char *data, size_t length, void *out)
{
    buf_add(out, data, length);
    return 0;
}

void json_write(struct buf *out, const json_t *value)
{
    json_dump_callback(value, append, out, JSON_COMPACT | JSON_ENCODE_ANY);
}

uint64_t json_hash(const json_t *value)
{
    struct buf text = {0};
    json_dump_callback(value, append, &text, JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS);
    struct digest digest = digest_of(buf_text(&text), text.length);
    buf_fini(&text);

    digest.hex[16] = '\0';
    uint64_t hash = strtoull(digest.hex, NULL, 16);
    return hash ? hash : 1;
}
