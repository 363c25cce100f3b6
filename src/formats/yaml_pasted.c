#include "formats/yaml_pasted.h"

#include <string.h>

#include "base/buf.h"
#include "base/text.h"
#include "formats/typography.h"

static bool is_ascii(char c)
{
    return (unsigned char)c < 0x80;
}

static size_t blank_length(const char *text)
{
    return *text && strchr(" \t\n", *text) ? 1 : typography_space(text);
}

static const char *after_invisible(const char *text)
{
    for (size_t length; (length = typography_invisible(text));)
        text += length;
    return text;
}

/* Whether the invisible characters before `end` have only ASCII or spaces around them. */
static bool are_stray(bool after_ascii, const char *end)
{
    return after_ascii && (is_ascii(*end) || typography_space(end));
}

char *yaml_pasted_tidy(const char *text)
{
    if (text_is_ascii(text))
        return NULL;
    struct buf tidy = {0};
    size_t solid = 0; /* The length of `tidy` without the blanks at its end. */
    for (const char *c = text; *c;) {
        const char *visible = after_invisible(c);
        size_t blank = blank_length(c), length = visible > c ? (size_t)(visible - c)
                                                 : blank     ? blank
                                                             : 1;
        bool after_ascii = solid == 0 || solid < tidy.length || is_ascii(tidy.data[solid - 1]);
        bool dropped = visible > c ? are_stray(after_ascii, visible) : blank && solid == 0;
        if (!dropped)
            buf_add(&tidy, c, length);
        if (!dropped && !blank)
            solid = tidy.length;
        c += length;
    }
    buf_truncate(&tidy, solid);
    if (solid < strlen(text))
        return buf_take(&tidy);
    buf_fini(&tidy);
    return NULL;
}

const char *yaml_pasted_key_fault(const char *key)
{
    const char *visible = after_invisible(key);
    if (visible > key && blank_length(visible))
        return "an invisible character in the indentation; type the start of the line again";
    bool has_odd_space = typography_space(key);
    for (const char *colon = key; (colon = strchr(colon, ':'));)
        has_odd_space |= typography_space(++colon) > 0;
    return has_odd_space ? "a no-break space (U+00A0) or the like; type a plain space instead"
                         : NULL;
}

/* Whether an odd space stands at an end, or where YAML or a selector would skip a plain one. */
static bool has_misplaced_space(const char *text)
{
    for (const char *c = text; *c; c++) {
        size_t length = typography_space(c);
        if (length > 0 && (c == text || strchr(":-=,|", c[-1]) || strchr("#=,|", c[length])))
            return true;
    }
    return false;
}

static bool has_stray_invisible(const char *text)
{
    for (const char *c = text; *c;) {
        const char *visible = after_invisible(c);
        if (visible > c && are_stray(c == text || is_ascii(c[-1]), visible))
            return true;
        c = visible > c ? visible : c + 1;
    }
    return false;
}

const char *yaml_pasted_warning(const char *text, bool quoted)
{
    if (text_is_ascii(text) || (quoted && strchr(text, '\n')))
        return NULL;
    const char *equals = strchr(text, '=');
    if ((!quoted && typography_quote(text)) || (equals && typography_quote(equals + 1)))
        return "curly quotes are part of this value; if they should not be, type plain ones";
    if (has_misplaced_space(text))
        return "a no-break space is part of this value; if it should not be, type a plain one";
    if (has_stray_invisible(text))
        return "an invisible character is part of this value; if it should not be, type it again";
    return NULL;
}
