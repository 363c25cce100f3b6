#include "formats/typography.h"

#include <string.h>

#include "base/mem.h"

/* Characters in UTF-8, which sorts as they do. Both ends are equally long. */
struct span {
    const char *first, *last;
};

static size_t length_within(const struct span *spans, size_t count, const char *text)
{
    for (size_t i = 0; i < count && (unsigned char)*text >= 0x80; i++) {
        size_t length = strlen(spans[i].first);
        if (strncmp(text, spans[i].first, length) >= 0 && strncmp(text, spans[i].last, length) <= 0)
            return length;
    }
    return 0;
}

size_t typography_space(const char *text)
{
    static const struct span spans[] = {
        {"\u00A0", "\u00A0"}, {"\u2000", "\u200A"}, {"\u202F", "\u202F"},
        {"\u205F", "\u205F"}, {"\u3000", "\u3000"},
    };
    return length_within(spans, ARRAY_LEN(spans), text);
}

size_t typography_invisible(const char *text)
{
    static const struct span spans[] = {
        {"\u00AD", "\u00AD"}, {"\u200B", "\u200F"}, {"\u202A", "\u202E"},
        {"\u2060", "\u2069"}, {"\uFEFF", "\uFEFF"},
    };
    return length_within(spans, ARRAY_LEN(spans), text);
}

size_t typography_line_break(const char *text)
{
    static const struct span spans[] = {{"\xC2\x85", "\xC2\x85"}, {"\u2028", "\u2029"}};
    return length_within(spans, ARRAY_LEN(spans), text);
}

size_t typography_quote(const char *text)
{
    static const struct span spans[] = {{"\u2018", "\u201F"}};
    return length_within(spans, ARRAY_LEN(spans), text);
}
