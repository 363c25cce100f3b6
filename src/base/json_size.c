#include "base/json_size.h"

#include <ctype.h>

static bool opens(char c)
{
    return c == '{' || c == '[';
}

static bool closes(char c)
{
    return c == '}' || c == ']';
}

/* The position after the byte at `at` or, if a string starts there, after that string. */
static size_t step_over(const char *text, size_t length, size_t at)
{
    if (text[at++] != '"')
        return at;
    while (at < length && text[at] != '"')
        at += text[at] == '\\' ? 2 : 1;
    return at < length ? at + 1 : length;
}

struct json_size json_size_of_text(const char *text, size_t length)
{
    struct json_size size = {.bytes = length, .values = 1};
    size_t depth = 0;
    char previous = 0;
    for (size_t at = 0; at < length; at = step_over(text, length, at)) {
        char c = text[at];
        if (isspace((unsigned char)c))
            continue;
        if (c == ',' || (opens(previous) && !closes(c)))
            size.values++;
        if (opens(c) && ++depth > size.depth)
            size.depth = depth;
        if (closes(c) && depth > 0)
            depth--;
        previous = c;
    }
    return size;
}

struct json_size json_size_of(const json_t *value)
{
    struct buf text = {0};
    json_write(&text, value);
    struct json_size size = json_size_of_text(text.data, text.length);
    buf_fini(&text);
    return size;
}

void json_outline(struct buf *out, const char *text, size_t length)
{
    size_t depth = 0;
    for (size_t at = 0, next; at < length; at = next) {
        next = step_over(text, length, at);
        if (opens(text[at]) && ++depth == 2)
            buf_add_text(out, "null");
        if (depth < 2)
            buf_add(out, text + at, next - at);
        if (closes(text[at]) && depth > 0)
            depth--;
    }
}
