#include "base/json_foreign.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"

#define NUMBER_MARK "\uFDD0"
#define NUL_MARK "\uFDD1"
#define REPLACEMENT "\uFFFD"
#define NUMBER_CHARACTERS "0123456789+-.eE"
#define ESCAPE_LENGTH 6 /* Of \uXXXX. */
#define COLLECTION_COST 3
#define STRING_BYTES_PER_VALUE 64

/* One pass over the text, which knows only tokens. It turns no bad JSON into good, and leaves the
 * grammar to jansson. The text ends in a NUL, where every scan stops. */
struct rewriter {
    const char *at, *end;
    struct buf out;
    size_t cost, depth;
    size_t *cuts; /* Where in `out` each open collection starts that is too deep to keep. */
};

static void copy(struct rewriter *rewriter, size_t length)
{
    buf_add(&rewriter->out, rewriter->at, length);
    rewriter->at += length;
}

static void replace(struct rewriter *rewriter, size_t length, const char *text)
{
    buf_add_text(&rewriter->out, text);
    rewriter->at += length;
}

/* The code of a \uXXXX, or -1. */
static long escaped_code(const char *text)
{
    char hex[5] = "";
    if (!text_starts_with(text, "\\u"))
        return -1;
    memcpy(hex, text + 2, strnlen(text + 2, 4));
    return strspn(hex, "0123456789abcdefABCDEF") == 4 ? strtol(hex, NULL, 16) : -1;
}

static bool is_high_surrogate(long code)
{
    return code >= 0xD800 && code <= 0xDBFF;
}

static bool is_low_surrogate(long code)
{
    return code >= 0xDC00 && code <= 0xDFFF;
}

static void rewrite_escape(struct rewriter *rewriter)
{
    long code = escaped_code(rewriter->at);
    if (is_high_surrogate(code) && is_low_surrogate(escaped_code(rewriter->at + ESCAPE_LENGTH)))
        copy(rewriter, (size_t)2 * ESCAPE_LENGTH);
    else if (is_high_surrogate(code) || is_low_surrogate(code))
        replace(rewriter, ESCAPE_LENGTH, REPLACEMENT);
    else if (code == 0)
        replace(rewriter, ESCAPE_LENGTH, NUL_MARK);
    else
        copy(rewriter, rewriter->at[1] ? 2 : 1);
}

static void rewrite_string(struct rewriter *rewriter)
{
    const char *start = rewriter->at;
    copy(rewriter, 1);
    while (*rewriter->at && *rewriter->at != '"') {
        if (*rewriter->at == '\\')
            rewrite_escape(rewriter);
        else
            copy(rewriter, 1);
    }
    copy(rewriter, *rewriter->at == '"');
    rewriter->cost += (size_t)(rewriter->at - start) / STRING_BYTES_PER_VALUE;
}

static void rewrite_number(struct rewriter *rewriter)
{
    size_t length = strspn(rewriter->at, NUMBER_CHARACTERS), start = rewriter->out.length;
    copy(rewriter, length);
    bool is_key = rewriter->at[strspn(rewriter->at, " \t\r\n")] == ':'; /* Keys stay invalid. */
    if (is_key || !decimal_is_long(rewriter->out.data + start))
        return;
    buf_truncate(&rewriter->out, start);
    buf_add_text(&rewriter->out, "\"" NUMBER_MARK);
    buf_add(&rewriter->out, rewriter->at - length, length);
    buf_add_char(&rewriter->out, '"');
    rewriter->cost += length / STRING_BYTES_PER_VALUE;
}

/* jansson recurses, so a deep document is checked in layers, from the innermost. */
static bool starts_layer(size_t depth)
{
    return depth > 0 && depth % JSON_FOREIGN_DEPTH_MAX == 0;
}

static void open_collection(struct rewriter *rewriter)
{
    if (starts_layer(rewriter->depth)) {
        size_t layer = rewriter->depth / JSON_FOREIGN_DEPTH_MAX;
        rewriter->cuts = xreallocarray(rewriter->cuts, layer, sizeof(size_t));
        rewriter->cuts[layer - 1] = rewriter->out.length;
    }
    rewriter->depth++;
    rewriter->cost += COLLECTION_COST;
    copy(rewriter, 1);
}

static bool close_collection(struct rewriter *rewriter)
{
    if (rewriter->depth == 0)
        return false;
    copy(rewriter, 1);
    if (!starts_layer(--rewriter->depth))
        return true;
    size_t cut = rewriter->cuts[rewriter->depth / JSON_FOREIGN_DEPTH_MAX - 1];
    json_t *layer = json_loadb(rewriter->out.data + cut, rewriter->out.length - cut, 0, NULL);
    bool valid = layer != NULL;
    json_decref(layer);
    buf_truncate(&rewriter->out, cut);
    buf_add_text(&rewriter->out, "null");
    return valid;
}

/* Returns false if the text is plainly not JSON. */
static bool rewrite_token(struct rewriter *rewriter)
{
    char first = *rewriter->at;
    if (first == ']' || first == '}')
        return close_collection(rewriter);
    if (first == '[' || first == '{')
        open_collection(rewriter);
    else if (first == '"')
        rewrite_string(rewriter);
    else if (first == '-' || (first >= '0' && first <= '9'))
        rewrite_number(rewriter);
    else
        copy(rewriter, 1);
    rewriter->cost += first == ',' || first == ':';
    return first != '\0';
}

json_t *json_foreign_parse(const struct buf *text, size_t *values_left, struct error *err)
{
    struct rewriter rewriter = {.at = buf_text(text), .cost = 1};
    rewriter.end = rewriter.at + text->length;
    if (text_starts_with(rewriter.at, BYTE_ORDER_MARK))
        rewriter.at += strlen(BYTE_ORDER_MARK);
    bool valid = true;
    while (valid && rewriter.at < rewriter.end && rewriter.cost <= *values_left)
        valid = rewrite_token(&rewriter);

    json_t *document = NULL;
    if (rewriter.cost > *values_left)
        error_set(err, "the reply holds too many values to read");
    else if (valid && (document = json_loads(buf_text(&rewriter.out), JSON_DECODE_ANY, NULL)))
        *values_left -= rewriter.cost;
    else
        error_invalid(err, "the reply is not JSON");
    buf_fini(&rewriter.out);
    free(rewriter.cuts);
    return document;
}

static const char *long_number_in(const json_t *value)
{
    const char *text = json_string_value(value);
    if (!text || !text_starts_with(text, NUMBER_MARK))
        return NULL;
    text += strlen(NUMBER_MARK);
    return decimal_is_long(text) ? text : NULL;
}

char *json_foreign_number(const json_t *value)
{
    if (!json_is_number(value))
        return xstrdup(long_number_in(value));
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DIG));
    if (json_is_integer(value) || strtod(text, NULL) == json_real_value(value))
        return text;
    free(text);
    return json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DECIMAL_DIG));
}

static char *without_marks(const char *json)
{
    struct buf out = {0};
    while (*json) {
        if (text_starts_with(json, "\"" NUMBER_MARK)) {
            json += strlen("\"" NUMBER_MARK);
            size_t length = strspn(json, NUMBER_CHARACTERS);
            buf_add(&out, json, length);
            json += length + (json[length] == '"');
        } else if (text_starts_with(json, NUL_MARK)) {
            buf_add_text(&out, "\\u0000");
            json += strlen(NUL_MARK);
        } else {
            buf_add_char(&out, *json++);
        }
    }
    return buf_take(&out);
}

char *json_foreign_text(const json_t *value)
{
    if (json_is_string(value) && !long_number_in(value))
        return xasprintf("%s", json_string_value(value));
    char *marked = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS |
                                         JSON_REAL_PRECISION(DBL_DIG));
    char *text = without_marks(marked);
    free(marked);
    return text;
}
