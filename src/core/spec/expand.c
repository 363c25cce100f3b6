#include "core/spec/expand.h"

#include <stdlib.h>
#include <string.h>

#include "core/spec/check_size.h"

/* A longer name is none of ours. The bound keeps a text full of "${" from taking quadratic time. */
#define REFERENCE_NAME_BYTES_MAX (NAME_LENGTH_MAX + 16)

bool reference_find(const char *text, struct reference *reference)
{
    const char *open = strstr(text, "${");
    if (!open)
        return false;
    const char *name = open + 2,
               *close = memchr(name, '}', strnlen(name, REFERENCE_NAME_BYTES_MAX));
    bool escaped = open > text && open[-1] == '$';
    *reference = (struct reference){
        .start = open - escaped,
        .end = close && !escaped ? close + 1 : name,
        .escaped = escaped,
        .name = close ? xstrndup(name, (size_t)(close - name)) : NULL,
    };
    return true;
}

bool expand_is_needed(json_t *value)
{
    const char *key;
    json_t *member;
    json_object_foreach(value, key, member) {
        if (expand_is_needed(member))
            return true;
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (expand_is_needed(json_array_get(value, i)))
            return true;
    }
    return json_is_string(value) && strstr(json_string_value(value), "${");
}

static int check_length(size_t length, struct error *err)
{
    if (length <= CHECK_MESSAGE_BYTES_MAX)
        return 0;
    return error_invalid(err, "with its variables expanded, it exceeds the limit of %s",
                         count_of(CHECK_MESSAGE_BYTES_MAX, "byte").text);
}

static json_t *expand_text(const char *text, const struct target_info *target,
                           enum secret_form form, struct error *err)
{
    struct buf out = {0};
    int rc = 0;
    for (struct reference found; rc == 0 && reference_find(text, &found); text = found.end) {
        buf_add(&out, text, (size_t)(found.start - text));
        if (found.escaped)
            buf_add_text(&out, "${");
        else if (!found.name)
            rc = error_invalid(err, "a ${ is not closed; for a plain ${ write $${");
        else if ((rc = variable_add(&out, found.name, target, form, err)) == 0)
            rc = check_length(out.length, err);
        free(found.name);
    }
    buf_add_text(&out, text);
    json_t *result = rc == 0 ? json_text(out.data) : NULL;
    buf_fini(&out);
    return result;
}

/* Put `item`, which is NULL after a failure, into a list or under `key`. */
static int collect(json_t *whole, const char *key, json_t *item, size_t *length, struct error *err)
{
    *length += json_string_length(item);
    int rc = key ? json_object_set_new(whole, key, item) : json_array_append_new(whole, item);
    return rc < 0 ? -1 : check_length(*length, err);
}

json_t *expand_with_secrets(json_t *value, const struct target_info *target, enum secret_form form,
                            struct error *err)
{
    if (!expand_is_needed(value))
        return json_incref(value);
    if (json_is_string(value))
        return expand_text(json_string_value(value), target, form, err);

    json_t *whole = json_is_array(value) ? json_array() : json_object(), *member;
    size_t length = 0;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(value); i++)
        rc = collect(whole, NULL, expand_with_secrets(json_array_get(value, i), target, form, err),
                     &length, err);
    const char *key;
    json_object_foreach(value, key, member) {
        if (rc == 0)
            rc = collect(whole, key, expand_with_secrets(member, target, form, err), &length, err);
    }
    if (rc < 0)
        json_set_ref(&whole, NULL);
    return whole;
}

json_t *expand(json_t *value, const struct target_info *target, struct error *err)
{
    return expand_with_secrets(value, target, SECRETS_REFUSED, err);
}

int expand_check(json_t *value, enum secret_form form, struct error *err)
{
    json_t *trial = expand_with_secrets(value, NULL, form, err);
    int rc = trial ? 0 : -1;
    json_decref(trial);
    return rc;
}

void expand_list_names(json_t *value, const char *place, json_t *names)
{
    const char *key, *text = json_string_value(value);
    json_t *member;
    json_object_foreach(value, key, member)
        expand_list_names(member, place, names);
    for (size_t i = 0; i < json_array_size(value); i++)
        expand_list_names(json_array_get(value, i), place, names);
    for (struct reference found; text && reference_find(text, &found); text = found.end) {
        if (found.name && !found.escaped && !json_object_get(names, found.name))
            json_put_text(names, found.name, place);
        free(found.name);
    }
}
