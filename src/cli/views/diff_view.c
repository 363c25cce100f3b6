#include "cli/views/diff_view.h"

#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "cli/output/terminal.h"

#define HEADER_LINES 2 /* "--- old" and "+++ new". */
#define DELETE 0x7f

/* Beyond ASCII: controls, and what looks like a space or like nothing. */
static bool is_invisible(uint32_t code)
{
    static const uint32_t ranges[][2] = {
        {0x80, 0xa0},     {0xad, 0xad},     {0x61c, 0x61c},   {0x2000, 0x200f},
        {0x2028, 0x202f}, {0x205f, 0x206f}, {0xfeff, 0xfeff}, {0xe0000, 0xe007f},
    };
    for (size_t i = 0; i < ARRAY_LEN(ranges); i++) {
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    }
    return false;
}

/* Append the first character of `text` so that it can be seen. Returns its length. */
static size_t add_visible(struct buf *out, const char *text, size_t left)
{
    unsigned char byte = (unsigned char)text[0];
    if (byte < ' ' || byte == DELETE) {
        buf_printf(out, "^%c", byte ^ '@');
        return 1;
    }
    wchar_t character;
    size_t length = mbrtowc(&character, text, left, &(mbstate_t){0});
    if (length > left) {
        buf_printf(out, "<%02X>", byte);
        return 1;
    }
    if (is_invisible((uint32_t)character))
        buf_printf(out, "<U+%04X>", (unsigned)character);
    else
        buf_add(out, text, length);
    return length;
}

/* Tabs are kept, where print_span() would make spaces of them. */
static void print_diff_line(enum tone tone, const char *line, size_t length)
{
    struct buf span = {0};
    for (size_t at = 0; at <= length; at++) {
        while (at < length && line[at] != '\t')
            at += add_visible(&span, line + at, length - at);
        print_span(tone, "%s", buf_text(&span));
        putchar(at < length ? '\t' : '\n');
        buf_truncate(&span, 0);
    }
    buf_fini(&span);
}

static enum tone tone_of_line(char sign)
{
    return sign == '+'   ? TONE_GOOD
           : sign == '-' ? TONE_BAD
           : sign == '@' ? TONE_DOUBTFUL
                         : TONE_PLAIN;
}

static void print_diff(const char *diff)
{
    for (size_t number = 0; *diff; number++) {
        size_t length = strcspn(diff, "\n");
        print_diff_line(number < HEADER_LINES ? TONE_STRONG : tone_of_line(diff[0]), diff, length);
        diff += length + (diff[length] == '\n');
    }
}

void diffs_print(const json_t *diffs)
{
    size_t i;
    const json_t *item;
    json_array_foreach(diffs, i, item) {
        if (json_get_text(item, "diff")) {
            print_diff(json_get_text(item, "diff"));
            continue;
        }
        print_span(TONE_STRONG, "%s", json_get_text_or(item, "path", ""));
        print_line(": %s", json_get_text_or(item, "summary", ""));
    }
}
