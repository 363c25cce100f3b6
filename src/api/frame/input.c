#include "api/frame/input.h"

#include <assert.h>
#include <string.h>

/* Room for the names of one route's query parameters. A route with more fails an assertion. */
#define PARAMETERS_MAX 16

/* These two bound the stack and the memory that parsing takes. A body beyond either gets 400. */
#define JSON_DEPTH_MAX 32

#define JSON_VALUES_MAX 5000000

static const struct field no_fields[] = {{0}};

static const struct field page_fields[] = {
    {.name = "limit", .type = FIELD_COUNT, .min = 1, .max = INT32_MAX},
    {.name = "cursor", .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY},
    {0},
};

static size_t add_names(const char *names[PARAMETERS_MAX], size_t count, const struct field *fields)
{
    for (; fields->name; fields++) {
        assert(count + 1 < PARAMETERS_MAX);
        names[count++] = fields->name;
    }
    return count;
}

json_t *input_read_query(const struct route *route, json_t *given, struct error *err)
{
    const struct field *own = route->query ? route->query : no_fields;
    const struct field *paging = route->paged ? page_fields : no_fields;
    const char *names[PARAMETERS_MAX] = {0}, *name;
    size_t count = add_names(names, add_names(names, 0, own), paging);

    json_t *value;
    json_object_foreach(given, name, value) {
        if (text_find(names, name) >= 0)
            continue;
        if (count == 0)
            error_invalid(err, "unknown query parameter \"%.64s\"; this route takes none", name);
        else
            error_unknown_word(err, "query parameter", name, names);
        return NULL;
    }
    json_t *query = schema_read(given, own, paging, err);
    if (!query)
        err->pointer[0] = '\0'; /* A JSON pointer would be taken for one into the body. */
    return query;
}

int input_choice(const json_t *query, const char *name, const char *const *words)
{
    const char *word = json_get_text(query, name);
    return word ? text_find(words, word) : -1;
}

/* A parsed JSON tree takes up to a hundred times the memory of its text, so it is measured before
 * it is built. Bad syntax is left for the parser to name. */
static int check_shape(const struct buf *text, struct error *err)
{
    size_t depth = 0, values = 0;
    bool quoted = false;
    for (size_t i = 0; i < text->length; i++) {
        char c = text->data[i];
        if (quoted) {
            i += c == '\\';
            quoted = c != '"';
            continue;
        }
        bool opens = c == '{' || c == '[';
        quoted = c == '"';
        depth += opens;
        depth -= depth > 0 && (c == '}' || c == ']');
        values += opens || c == ',';
        if (depth > JSON_DEPTH_MAX)
            return error_invalid(err, "the body is nested more than %d deep", JSON_DEPTH_MAX);
        if (values > JSON_VALUES_MAX)
            return error_invalid(err, "the body has more than %s; send it in parts",
                                 count_of(JSON_VALUES_MAX, "value").text);
    }
    return 0;
}

json_t *input_read_body(const struct route *route, const struct buf *text, struct error *err)
{
    if (check_shape(text, err) < 0)
        return NULL;
    json_t *written = text->length ? json_parse(text->data, text->length, err) : json_null();
    if (!written)
        return NULL;

    json_t *body = NULL;
    if (!json_is_object(written))
        error_invalid(err, "this request needs a JSON object as its body");
    else
        body = route->keys ? schema_read(written, route->keys, NULL, err) : json_incref(written);
    json_decref(written);
    return body;
}

int input_add_part(json_t *parts, const char *name, const struct buf *content, struct error *err)
{
    if (!text_is_utf8(name, strlen(name)) || !text_is_utf8(buf_text(content), content->length))
        return error_invalid(err, "the parts of this form, and their names, must be UTF-8 text");
    if (json_object_get(parts, name))
        return error_invalid(err, "the form has the part \"%.64s\" twice", name);
    json_put_text(parts, name, buf_text(content));
    return 0;
}
