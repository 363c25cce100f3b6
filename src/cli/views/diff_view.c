#include "cli/views/diff_view.h"

#include <stdio.h>
#include <stdlib.h>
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

/* Text is quoted only where its ends or its lines could be mistaken. A list is written as JSON, so
 * that the bounds of a command's arguments show. */
static void add_value(struct buf *out, const json_t *value)
{
    const char *text = json_string_value(value);
    size_t length = json_string_length(value), trimmed = length;
    if (text)
        text_trim(text, &trimmed);
    if (!value)
        buf_add_text(out, "(none)");
    else if (text && *text && trimmed == length && !strpbrk(text, "\n\t\""))
        buf_add_text(out, text);
    else
        json_write(out, value);
}

static void print_value(const char *key, const json_t *before, const json_t *after, bool is_change)
{
    struct buf line = {0};
    buf_printf(&line, "    %s: ", key);
    if (is_change) {
        add_value(&line, before);
        buf_add_text(&line, " -> ");
    }
    add_value(&line, is_change || after ? after : before);
    print_diff_line(TONE_PLAIN, line.data, line.length);
    buf_fini(&line);
}

/* A new object with a spec's values, in which those of a mapping stand apart, as "labels.role". */
static json_t *flatten(json_t *spec)
{
    static const char *const content_keys[] = {"content", "sources", "templates", "tree", NULL};
    const char *key, *name;
    json_t *value, *member, *flat = json_object();
    json_object_foreach(spec, key, value) {
        if (text_find(content_keys, key) >= 0)
            continue;
        if (json_object_size(value) == 0)
            json_object_set(flat, key, value);
        json_object_foreach(value, name, member) {
            char *dotted = xasprintf("%s.%s", key, name);
            json_object_set(flat, dotted, member);
            free(dotted);
        }
    }
    return flat;
}

void changed_values_print(const json_t *change)
{
    bool is_change = json_object_get(change, "before") && json_object_get(change, "after");
    json_t *before = flatten(json_object_get(change, "before")), *value;
    json_t *after = flatten(json_object_get(change, "after"));
    const char *key;
    json_object_foreach(after, key, value) {
        if (!json_equal(value, json_object_get(before, key)))
            print_value(key, json_object_get(before, key), value, is_change);
    }
    json_object_foreach(before, key, value) {
        if (!json_object_get(after, key))
            print_value(key, value, NULL, is_change);
    }
    json_decref(before);
    json_decref(after);
}
