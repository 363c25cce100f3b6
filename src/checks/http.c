/* The kind `http`.
 *
 * Input: {"url", "pointer", "ca", "credentials"}. Facts:
 *   status         of the reply
 *   body           with a pointer: "not-json", "no-value", or "value" along with the next two
 *   value          the start of what is there: a string as it is, anything else as compact JSON
 *   sha256         of the whole of that
 *   number_sha256  for a number, of its decimal_canonical(); older agents do not send it
 *   number         the value, if it is written with a fraction or an exponent and fits a double */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"
#include "base/digest.h"
#include "checks/chain.h"
#include "checks/judge.h"
#include "checks/kinds.h"
#include "checks/validate.h"

#define DEFAULT_STATUS 200

/* The pointer that a URI fragment such as #/a%20b stands for (RFC 6901, section 6); or NULL. */
static json_t *read_fragment(const char *fragment)
{
    struct buf pointer = {0};
    for (const char *at = fragment + 1; *at; at++) {
        if (at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            buf_add_char(&pointer, (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16));
            at += 2;
        } else {
            buf_add_char(&pointer, *at);
        }
    }
    const char *text = buf_text(&pointer);
    json_t *value = text_is_utf8(text, pointer.length) ? json_string(text) : NULL;
    buf_fini(&pointer);
    return value;
}

static bool is_pointer(const char *text)
{
    bool valid = text && (text[0] == '/' || text[0] == '\0');
    for (const char *at = text; valid && (at = strchr(at, '~')); at++)
        valid = at[1] == '0' || at[1] == '1';
    return valid;
}

static int check_pointer(json_t **value, struct error *err)
{
    const char *written = json_string_value(*value);
    json_t *pointer = written[0] == '#' ? read_fragment(written) : json_incref(*value);
    int rc = 0;
    if (is_pointer(json_string_value(pointer)))
        json_set_ref(value, pointer);
    else
        rc =
            error_invalid(err, "\"%.200s\" is not a JSON pointer, such as /items/0/state", written);
    json_decref(pointer);
    return rc;
}

static const struct field fields[] = {
    {.name = "url", .flags = FIELD_REQUIRED | FIELD_INPUT},
    {.name = "status", .type = FIELD_COUNT, .min = 200, .max = 599},
    {.name = "pointer", .flags = FIELD_INPUT | FIELD_MAY_BE_EMPTY, .check = check_pointer},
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

static bool has_digest(const char *text, const char *sha256)
{
    return text && text_equal(sha256, digest_of(text, strlen(text)).hex);
}

/* 1.10 and 1.1 are one number, but not one string. */
static bool value_matches(json_t *facts, const char *expect)
{
    json_t *number = json_object_get(facts, "number");
    const char *number_sha256 = json_get_text(facts, "number_sha256");
    bool equal;
    if (number_sha256) {
        char *canonical = decimal_canonical(expect);
        equal = has_digest(canonical, number_sha256);
        free(canonical);
    } else if (json_is_real(number)) {
        json_t *expected = json_loads(expect, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
        equal = json_equal(expected, number);
        json_decref(expected);
    } else {
        equal = has_digest(expect, json_get_text(facts, "sha256"));
    }
    return equal;
}

static void judge_body(json_t *spec, json_t *facts, struct verdict *verdict)
{
    const char *pointer = json_get_text(spec, "pointer"), *expect = json_get_text(spec, "expect");
    const char *body = json_get_text(facts, "body"), *value = json_get_text(facts, "value");
    const char *subject = *pointer ? pointer : "the reply";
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
                     subject, value, expect);
    } else {
        verdict_give(verdict, STATUS_IN_SYNC, "%.100s is \"%.160s\"", subject, value);
    }
    verdict_add_expected_seen(verdict, expect ? expect : "a value", value);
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
    verdict_add_expected_seen(verdict, expected.text, seen.text);
    if (status != wanted)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "the status is %s, expected %s", seen.text,
                     expected.text);
    else if (json_object_get(spec, "pointer"))
        judge_body(spec, facts, verdict);
    else
        verdict_give(verdict, STATUS_IN_SYNC, "the status is %s", seen.text);
}

/* A number may be a gauge, which moves by itself. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    bool is_number = json_object_get(facts, "number_sha256") || json_object_get(facts, "number");
    return json_pack("{sO* sO*}", "status", json_object_get(facts, "status"), "sha256",
                     is_number ? NULL : json_object_get(facts, "sha256"));
}

const struct check_kind http_kind = {
    .name = "http",
    .fields = fields,
    .places = CHECK_ON_AGENT | CHECK_ON_CONTROLLER,
    .validate = validate,
    .bind = bind,
    .judge = judge,
    .restorable_facts = restorable_facts,
};
