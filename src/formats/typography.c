#include "formats/typography.h"

#include <string.h>

#include "base/mem.h"

/* A range of characters in UTF-8, whose bytes sort as the characters do. Both ends are equally
 * long. */
struct character_range {
    const char *first, *last;
};

static size_t length_within(const struct character_range *spans, size_t count, const char *text)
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
    static const struct character_range spans[] = {
        {"\u00A0", "\u00A0"}, {"\u2000", "\u200A"}, {"\u202F", "\u202F"},
        {"\u205F", "\u205F"}, {"\u3000", "\u3000"},
    };
    return length_within(spans, ARRAY_LEN(spans), text);
}

size_t typography_invisible(const char *text)
{
    static const struct character_range spans[] = {
        {"\u00AD", "\u00AD"}, {"\u200B", "\u200F"}, {"\u202A", "\u202E"},
        {"\u2060", "\u2069"}, {"\uFEFF", "\uFEFF"},
    };
    return length_within(spans, ARRAY_LEN(spans), text);
}

size_t typography_line_break(const char *text)
{
    static const struct character_range spans[] = {{"\xC2\x85", "\xC2\x85"}, {"\u2028", "\u2029"}};
    return length_within(spans, ARRAY_LEN(spans), text);
}

size_t typography_quote(const char *text)
{
    static const struct character_range spans[] = {{"\u2018", "\u201F"}};
    return length_within(spans, ARRAY_LEN(spans), text);
}
