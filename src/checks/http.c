/* The kind `http`.
 *
 * Input: {"url", "pointer", "ca", "credentials"}. Facts:
 *   status  of the reply
 *   body    with a pointer: "not-json", "no-value", or "value" along with the next two
 *   value   the start of what is there: a string as it is, anything else as compact JSON
 *   sha256  of the whole of that
 *   number  optional: the value, if it is a number with a fraction */
#include <string.h>

#include "base/digest.h"
#include "checks/chain.h"
#include "checks/kinds.h"

#define DEFAULT_STATUS 200

static int check_status(json_t **value, struct error *err)
{
    if (json_integer_value(*value) / 100 == 3)
        return error_invalid(err, "a redirect is always an error; check the URL that it leads to");
    return 0;
}

static int check_pointer(json_t **value, struct error *err)
{
    const char *pointer = json_string_value(*value);
    bool valid = pointer[0] == '/';
    for (const char *at = pointer; valid && (at = strchr(at, '~')); at++)
        valid = at[1] == '0' || at[1] == '1';
    return valid ? 0
                 : error_invalid(err, "\"%.200s\" is not a JSON pointer, such as /items/0/state",
                                 pointer);
}

static const struct field fields[] = {
    {.name = "url", .flags = FIELD_REQUIRED | FIELD_INPUT},
    {.name = "status", .type = FIELD_COUNT, .min = 200, .max = 599, .check = check_status},
    {.name = "pointer", .flags = FIELD_INPUT, .check = check_pointer},
    {.name = "expect", .flags = FIELD_MAY_BE_EMPTY},
    CHAIN_CA_FIELD,
    {.name = "credentials", .flags = FIELD_INPUT, .max = NAME_LENGTH_MAX},
    {0},
};

static int bind(json_t *spec, struct error *err)
{
    return url_check(json_get_text(spec, "url"), err) < 0 ? error_within(err, "url") : 0;
}

static int validate(json_t *spec, struct error *err)
{
    if (json_object_get(spec, "expect") && !json_object_get(spec, "pointer")) {
        error_invalid(err, "\"expect\" needs a \"pointer\" to the value, such as /status");
        return error_within(err, "expect");
    }
    return text_starts_with(json_get_text(spec, "url"), "${") ? 0 : bind(spec, err);
}

/* 1.10 and 1.1 are one number, but not one string. */
static bool value_matches(json_t *facts, const char *expect)
{
    json_t *number = json_object_get(facts, "number");
    if (!json_is_real(number))
        return text_equal(json_get_text(facts, "sha256"), digest_of(expect, strlen(expect)).hex);
    json_t *expected = json_loads(expect, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    bool equal = json_equal(expected, number);
    json_decref(expected);
    return equal;
}

static void judge_body(json_t *spec, json_t *facts, struct verdict *verdict)
{
    const char *pointer = json_get_text(spec, "pointer"), *expect = json_get_text(spec, "expect");
    const char *body = json_get_text(facts, "body"), *value = json_get_text(facts, "value");
    if (text_equal(body, "not-json")) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "the reply is not JSON");
        value = "not JSON";
    } else if (text_equal(body, "no-value")) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "the reply has nothing at %.200s", pointer);
        value = "nothing";
    } else if (!value) {
        verdict_garbled(verdict);
        return;
    } else if (expect && !value_matches(facts, expect)) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.100s is \"%.160s\", expected \"%.160s\"",
                     pointer, value, expect);
    } else {
        verdict_give(verdict, STATUS_IN_SYNC, "%.100s is \"%.160s\"", pointer, value);
    }
    verdict_compare(verdict, expect ? expect : "a value", value);
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    int64_t status = json_get_int(facts, "status", 0);
    int64_t wanted = json_get_int(spec, "status", DEFAULT_STATUS);
    if (status <= 0) {
        verdict_garbled(verdict);
        return;
    }
    struct phrase seen = count_text((uint64_t)status), expected = count_text((uint64_t)wanted);
    verdict_compare(verdict, expected.text, seen.text);
    if (status != wanted)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "the status is %s, expected %s", seen.text,
                     expected.text);
    else if (json_object_get(spec, "pointer"))
        judge_body(spec, facts, verdict);
    else
        verdict_give(verdict, STATUS_IN_SYNC, "the status is %s", seen.text);
}

const struct check_kind http_kind = {
    .name = "http",
    .fields = fields,
    .places = CHECK_ON_AGENT | CHECK_ON_CONTROLLER,
    .validate = validate,
    .bind = bind,
    .judge = judge,
};
