#include "base/schema.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/duration.h"

/* The most keys that the tables of one mapping may have. More are a mistake in the program. */
#define FIELDS_MAX 64

/* A scalar as text, which JSON clients may also have sent as a whole number or a flag. */
static json_t *read_scalar(json_t *value, int64_t bytes_max, struct error *err)
{
    if (json_is_integer(value))
        return json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_boolean(value))
        return json_string(json_is_true(value) ? "true" : "false");
    if (json_is_real(value))
        error_invalid(err, "put this number in quotes, so that it keeps its digits");
    else if (!json_is_string(value))
        error_invalid(err, "expected a single value here, not %s",
                      json_is_array(value)    ? "a list"
                      : json_is_object(value) ? "a mapping"
                                              : "nothing");
    else if (json_string_length(value) > (size_t)bytes_max)
        error_invalid(err, "longer than the limit of %s",
                      count_of((uint64_t)bytes_max, "byte").text);
    else if (strlen(json_string_value(value)) != json_string_length(value))
        error_invalid(err, "text cannot hold a NUL character");
    else
        return json_incref(value);
    return NULL;
}

static json_t *to_text(const struct field *field, const char *text, struct error *err)
{
    if (!*text && !(field->flags & FIELD_MAY_BE_EMPTY))
        error_invalid(err, "must not be empty");
    else if (field->words && text_find(field->words, text) < 0)
        error_unknown_word(err, "value", text, field->words);
    else
        return json_string(text);
    return NULL;
}

static json_t *to_flag(const char *text, struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strcasecmp(text, words[i]) == 0)
            return json_boolean(i % 2);
    }
    error_unknown_word(err, "value", text, (const char *const[]){"true", "false", NULL});
    return NULL;
}

static json_t *to_count(const struct field *field, const char *text, struct error *err)
{
    int64_t count;
    return text_to_count(text, field->min, field->max, &count, err) < 0 ? NULL
                                                                        : json_integer(count);
}

static json_t *to_duration(const struct field *field, const char *text, struct error *err)
{
    int64_t ms;
    if (duration_parse(text, &ms, err) < 0)
        return NULL;
    if (ms < field->min)
        error_invalid(err, "must be at least %s", duration_text(field->min).text);
    else if (field->max && ms > field->max)
        error_invalid(err, "must be at most %s", duration_text(field->max).text);
    else
        return json_string(duration_text(ms).text);
    return NULL;
}

static json_t *read_single(const struct field *field, json_t *value, struct error *err)
{
    bool own_limit = field->type == FIELD_TEXT && field->max;
    json_t *scalar = read_scalar(value, own_limit ? field->max : FIELD_TEXT_BYTES_MAX, err);
    if (!scalar)
        return NULL;
    const char *text = json_string_value(scalar);
    json_t *result = field->type == FIELD_FLAG       ? to_flag(text, err)
                     : field->type == FIELD_COUNT    ? to_count(field, text, err)
                     : field->type == FIELD_DURATION ? to_duration(field, text, err)
                                                     : to_text(field, text, err);
    json_decref(scalar);
    return result;
}

static json_t *read_list(const struct field *field, json_t *value, struct error *err)
{
    if (!json_is_array(value)) {
        json_t *only = read_single(field, value, err);
        return only ? json_pack("[o]", only) : NULL;
    }
    if (json_array_size(value) > FIELD_LIST_ITEMS_MAX) {
        error_invalid(err, "has more than %d items", FIELD_LIST_ITEMS_MAX);
        return NULL;
    }
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (json_array_append_new(list, read_single(field, json_array_get(value, i), err)) < 0) {
            error_within(err, count_text(i).text);
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *read_argv(json_t *value, struct error *err)
{
    /* An argument may be a whole script, or empty. */
    static const struct field argument = {
        .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY, .max = 65536};
    const char *program = json_string_value(json_array_get(value, 0));
    if (json_array_size(value) == 0 || text_equal(program, "")) {
        error_invalid(err, "a command is a list, such as [systemctl, restart, nginx]; for a shell, "
                           "write [sh, -c, \"...\"]");
        return NULL;
    }
    return read_list(&argument, value, err);
}

static json_t *read_map(const struct field *field, json_t *value, struct error *err)
{
    if (!json_is_object(value)) {
        error_invalid(err, "expected a mapping here, such as {key: value}");
        return NULL;
    }
    if (field->max && json_object_size(value) > (size_t)field->max) {
        error_invalid(err, "has more than %" PRId64 " entries", field->max);
        return NULL;
    }
    json_t *map = json_object(), *item;
    const char *key;
    json_object_foreach(value, key, item) {
        if (name_check("a key's", key, err) < 0 ||
            json_object_set_new(map, key, read_scalar(item, FIELD_TEXT_BYTES_MAX, err)) < 0) {
            error_within(err, key);
            json_decref(map);
            return NULL;
        }
    }
    return map;
}

json_t *schema_read_value(const struct field *field, json_t *value, struct error *err)
{
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_WORD:
    case FIELD_FLAG:
    case FIELD_COUNT:
    case FIELD_DURATION:
        return read_single(field, value, err);
    case FIELD_LIST:
        return read_list(field, value, err);
    case FIELD_ARGV:
        return read_argv(value, err);
    case FIELD_MAP:
        return read_map(field, value, err);
    case FIELD_MAPPING:
        return schema_read(value, field->fields, NULL, err);
    case FIELD_ANY:
        break;
    }
    return json_incref(value);
}

static int read_field(const struct field *field, json_t *mapping, json_t *result, struct error *err)
{
    json_t *given = json_object_get(mapping, field->name);
    if (!given || json_is_null(given))
        return field->flags & FIELD_REQUIRED
                   ? error_invalid(err, "the key \"%s\" is missing", field->name)
                   : 0;
    json_t *value = schema_read_value(field, given, err);
    if (!value || (field->check && field->check(&value, err) < 0)) {
        json_decref(value);
        error_prefix(err, "%s", field->name);
        return error_within(err, field->name);
    }
    json_put(result, field->name, value);
    return 0;
}

const struct field *schema_find(const struct field *fields, const char *name)
{
    for (; fields && fields->name; fields++) {
        if (strcmp(fields->name, name) == 0)
            return fields;
    }
    return NULL;
}

static int refuse_unknown_keys(json_t *mapping, const struct field *const tables[2],
                               struct error *err)
{
    const char *names[FIELDS_MAX + 1] = {0}, *key;
    size_t count = 0;
    for (size_t i = 0; i < 2; i++) {
        for (const struct field *field = tables[i]; field && field->name; field++) {
            assert(count < FIELDS_MAX);
            names[count++] = field->name;
        }
    }
    json_t *value;
    json_object_foreach(mapping, key, value) {
        if (text_find(names, key) < 0) {
            error_unknown_word(err, "key", key, names);
            return error_within(err, key);
        }
    }
    return 0;
}

json_t *schema_read(json_t *mapping, const struct field *fields, const struct field *more_fields,
                    struct error *err)
{
    const struct field *const tables[] = {fields, more_fields};
    if (mapping && !json_is_null(mapping) && !json_is_object(mapping)) {
        error_invalid(err, "expected a mapping here, such as {%s: ...}", fields->name);
        return NULL;
    }
    if (refuse_unknown_keys(mapping, tables, err) < 0)
        return NULL;

    json_t *result = json_object();
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        for (const struct field *field = tables[i]; field && field->name; field++) {
            if (read_field(field, mapping, result, err) < 0) {
                json_decref(result);
                return NULL;
            }
        }
    }
    return result;
}
