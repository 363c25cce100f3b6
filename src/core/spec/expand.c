#include "core/spec/expand.h"

#include <stdlib.h>
#include <string.h>

#include "core/spec/check_size.h"

#define LABEL_PREFIX "labels."

bool expand_is_needed(json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (expand_is_needed(json_array_get(value, i)))
            return true;
    }
    return json_is_string(value) && strstr(json_string_value(value), "${");
}

static int refuse_variable(const char *name, struct error *err)
{
    error_unknown_word(err, "variable", name,
                       (const char *const[]){"address", "subcloud", "host", "labels.KEY", NULL});
    return error_invalid(err, "%s (for a plain ${ write $${)", err->text);
}

static int add_variable(struct buf *out, const char *name, const struct target_info *target,
                        struct error *err)
{
    const struct target_info *known = target ? target : &(const struct target_info){0};
    bool is_address = strcmp(name, "address") == 0;
    const char *value;
    if (is_address)
        value = known->address;
    else if (strcmp(name, "subcloud") == 0)
        value = known->subcloud;
    else if (strcmp(name, "host") == 0)
        value = known->host;
    else if (text_starts_with(name, LABEL_PREFIX) && name[strlen(LABEL_PREFIX)])
        value = target_label(known, name + strlen(LABEL_PREFIX));
    else
        return refuse_variable(name, err);

    if (!value)
        return target ? error_invalid(err, "${%s} has no value here", name) : 0;
    if (is_address && strchr(value, ':'))
        buf_printf(out, "[%s]", value);
    else
        buf_add_text(out, value);
    return 0;
}

static int check_length(size_t length, struct error *err)
{
    if (length <= CHECK_MESSAGE_BYTES_MAX)
        return 0;
    return error_invalid(err, "with its variables expanded, it exceeds the limit of %s",
                         count_of(CHECK_MESSAGE_BYTES_MAX, "byte").text);
}

static int expand_text(struct buf *out, const char *text, const struct target_info *target,
                       struct error *err)
{
    while (*text) {
        if (text_starts_with(text, "$${")) {
            buf_add_text(out, "${");
            text += 3;
        } else if (text_starts_with(text, "${")) {
            const char *end = strchr(text, '}');
            if (!end)
                return error_invalid(err, "a ${ is not closed; for a plain ${ write $${");
            char *name = xstrndup(text + 2, (size_t)(end - text - 2));
            int rc = add_variable(out, name, target, err);
            free(name);
            if (rc < 0 || check_length(out->length, err) < 0)
                return -1;
            text = end + 1;
        } else {
            buf_add_char(out, *text++);
        }
    }
    return 0;
}

json_t *expand(json_t *value, const struct target_info *target, struct error *err)
{
    if (!expand_is_needed(value))
        return json_incref(value);
    if (json_is_string(value)) {
        struct buf text = {0};
        int rc = expand_text(&text, json_string_value(value), target, err);
        json_t *result = rc == 0 ? json_text(buf_text(&text)) : NULL;
        buf_fini(&text);
        return result;
    }
    json_t *list = json_array();
    size_t length = 0;
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = expand(json_array_get(value, i), target, err);
        length += json_string_length(item);
        if (json_array_append_new(list, item) < 0 || check_length(length, err) < 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

int expand_check(json_t *value, struct error *err)
{
    json_t *trial = expand(value, NULL, err);
    int rc = trial ? 0 : -1;
    json_decref(trial);
    return rc;
}
