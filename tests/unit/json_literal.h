/* JSON written in a test, with ' for ". */
#ifndef TESTS_JSON_LITERAL_H
#define TESTS_JSON_LITERAL_H
#include <stdlib.h>

#include "base/json.h"
#include "unit.h"

static inline json_t *json_literal(const char *text)
{
    char *copy = xstrdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, JSON_DECODE_ANY, NULL);
    free(copy);
    assert_non_null(value);
    return value;
}

/* Takes over `actual`. */
static inline void assert_json(json_t *actual, const char *expected)
{
    json_t *wanted = json_literal(expected);
    if (!json_equal(actual, wanted))
        fail_msg("%s is not %s", json_dumps(actual, JSON_ENCODE_ANY), expected);
    json_decref(wanted);
    json_decref(actual);
}
#endif
