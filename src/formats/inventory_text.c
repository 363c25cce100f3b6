#include "formats/inventory_text.h"

#include <string.h>

#include "formats/typography.h"

/* What has been seen of the present line. */
struct line_so_far {
    char last;
    bool has_equals, has_yaml_key, has_brace;
};

static void line_add(struct line_so_far *line, char c)
{
    line->has_equals |= c == '=';
    line->has_yaml_key |= line->last == ':' && c == ' ';
    line->has_brace |= c == '{';
    line->last = c;
    if (c == '\r' || c == '\n')
        *line = (struct line_so_far){0};
}

/* Whether there is a word here that is no variable of its own and no comment. */
static bool value_goes_on(const char *text)
{
    const char *c = text;
    while (*c && !strchr(" \t\r\n#=", *c) && !typography_space(c))
        c++;
    return c > text && *c != '=';
}

/* Whether a plain space would break a value that is good as it is: `city=New York` in INI, or
 * `note: Hours: 9 to 5` in YAML. */
static bool belongs_to_value(const struct line_so_far *line, const char *after, bool is_yaml)
{
    if (is_yaml)
        return line->last == ':' && line->has_yaml_key && !line->has_brace;
    return line->has_equals && !strchr(" \t=", line->last) && value_goes_on(after);
}

struct buf inventory_text_plain(const struct buf *text, bool is_yaml)
{
    struct buf plain = {0};
    struct line_so_far line = {0};
    for (const char *c = text->data; c < text->data + text->length;) {
        size_t length = typography_invisible(c);
        if (length > 0) {
            c += length;
            continue;
        }
        char kept = *c;
        if ((length = typography_space(c)) && !belongs_to_value(&line, c + length, is_yaml))
            kept = ' ';
        else if (!is_yaml && (length = typography_line_break(c)))
            kept = '\n';
        else
            length = 1;
        buf_add_char(&plain, kept);
        line_add(&line, kept);
        c += length;
    }
    return plain;
}
