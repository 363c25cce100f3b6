#include "base/text_clean.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/buf.h"

/* The length of the UTF-8 sequence at `text`, or 0 if it is malformed. */
static size_t decode(const char *text, size_t left, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > left)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

bool text_is_utf8(const char *text, size_t length)
{
    uint32_t code;
    for (size_t at = 0, step; at < length; at += step) {
        step = decode(text + at, length - at, &code);
        if (step == 0 || code == 0)
            return false;
    }
    return true;
}

/* Characters that would let text steer a terminal or reorder the words around it. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* End the full buffer `out` in "...", without splitting a character. */
static size_t mark_cut(char *out, size_t used, size_t size)
{
    if (used > size - 4) {
        used = size - 4;
        while (used > 0 && ((unsigned char)out[used] & 0xc0) == 0x80)
            used--;
    }
    memset(out + used, '.', 3);
    return used + 3;
}

static void clean(char *out, size_t size, const char *text, size_t length, const char *newline)
{
    assert(size >= 4);
    size_t used = 0; /* Most text is plain ASCII to its end. */
    while (used < length && used + 1 < size && text[used] >= ' ' && text[used] <= '~')
        used++;
    if (used > 0)
        memcpy(out, text, used);
    for (size_t at = used; at < length;) {
        uint32_t code;
        const char *piece = text + at;
        size_t width = decode(piece, length - at, &code);
        at += width ? width : 1;
        if (width == 0) {
            piece = "?";
            width = 1;
        } else if (code == '\n' || code == '\t') {
            piece = code == '\n' ? newline : " ";
        } else if (is_control(code)) {
            continue;
        }
        if (used + width >= size) {
            used = mark_cut(out, used, size);
            break;
        }
        memcpy(out + used, piece, width);
        used += width;
    }
    out[used] = '\0';
}

void text_clean(char *out, size_t size, const char *text, size_t length)
{
    clean(out, size, text, length, " ");
}

void text_clean_lines(char *out, size_t size, const char *text, size_t length)
{
    clean(out, size, text, length, "\n");
}

void text_vprintf_clean(char *out, size_t size, const char *format, va_list args)
{
    struct buf raw = {0};
    buf_vprintf(&raw, format, args);
    text_clean(out, size, buf_text(&raw), raw.length);
    buf_fini(&raw);
}
