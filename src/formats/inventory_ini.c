#include "formats/inventory_ini.h"

#include <stdlib.h>
#include <string.h>

#include "formats/inventory_pattern.h"
#include "formats/typography.h"

#define BLANKS " \t\f\v"
#define LATIN1_NO_BREAK_SPACE "\xA0"

enum ini_section { INI_SECTION_HOSTS, INI_SECTION_CHILDREN, INI_SECTION_VARS };
static const char *const ini_section_names[] = {"hosts", "children", "vars", NULL};

struct ini_reader {
    struct inventory *inventory;
    struct inventory_group *group;
    enum ini_section section;
    size_t line;
    struct error *err;
};

static char *trimmed_copy(const char *text, size_t length)
{
    text = text_trim(text, &length);
    return xstrndup(text, length);
}

static bool is_at_end(const char *rest)
{
    rest += strspn(rest, BLANKS);
    return *rest == '\0' || *rest == '#';
}

/* Ansible reads a value as Python if it can, so a comment may follow a quoted text, a number or
 * None, but is part of bare text. The caller frees the result, which is NULL for None. */
static char *literal(const char *value)
{
    const char *close = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (close && is_at_end(close + 1))
        return xstrndup(value + 1, (size_t)(close - value - 1));
    if (text_starts_with(value, "None") && is_at_end(value + strlen("None")))
        return NULL;
    size_t digits = strspn(value, "-0123456789");
    return digits && is_at_end(value + digits) ? xstrndup(value, digits) : xstrdup(value);
}

/* `priority` is NULL for a host. */
static int read_variable(struct ini_reader *reader, const char *assignment,
                         struct inventory_addresses *addresses, int64_t *priority)
{
    struct error *err = reader->err;
    if (strstr(assignment, LATIN1_NO_BREAK_SPACE "ansible_"))
        return error_invalid(err, "a no-break space that is not UTF-8; save the file as UTF-8");
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return error_invalid(err, "expected KEY=VALUE%s",
                             priority ? " in a vars section"
                                      : " after the host; put quotes around a value with spaces, "
                                        "and start a comment with #");
    char *key = trimmed_copy(assignment, (size_t)(equals - assignment));
    char *written = trimmed_copy(equals + 1, strlen(equals + 1)), *value = literal(written);
    int rc = 0, variable = inventory_address_variable(reader->inventory, key);
    if (variable >= 0)
        rc = inventory_read_address(variable, value, addresses, err);
    else if (priority && text_equal(key, PRIORITY_VARIABLE))
        rc = inventory_read_priority(value, priority, err);
    free(key);
    free(written);
    free(value);
    return rc;
}

/* The last byte of a value in curly quotes that starts at `text`, or NULL if none does. */
static const char *curly_value_end(const char *text)
{
    if (!typography_quote(text))
        return NULL;
    for (const char *c = text + 1; *c; c++) {
        size_t length = typography_quote(c);
        if (length > 0 && c[-1] == '=')
            break;
        if (length > 0 && strchr(BLANKS "#", c[length]))
            return c + length - 1;
    }
    return NULL;
}

/* Take one word off `rest` as a shell would, except that # starts a comment even within a word.
 * Returns 1, or 0 at the end of the line, or -1. */
static int next_word(const char **rest, struct buf *word, struct error *err)
{
    buf_truncate(word, 0);
    if (is_at_end(*rest))
        return 0;
    const char *c = *rest + strspn(*rest, BLANKS);
    char quote = '\0';
    for (; *c && (quote || !strchr(BLANKS "#", *c)); c++) {
        if (*c == '\\' && !c[1])
            return error_invalid(err, "a host's line cannot be continued with \\; join the lines");
        const char *end = *c == '=' && !quote ? curly_value_end(c + 1) : NULL;
        if (end) {
            buf_add(word, c, (size_t)(end - c + 1));
            c = end;
            continue;
        }
        if (*c == '\\' && (!quote || (quote == '"' && strchr("\"\\", c[1]))))
            buf_add_char(word, *++c);
        else if (*c == quote)
            quote = '\0';
        else if (!quote && strchr("\"'", *c))
            quote = *c;
        else
            buf_add_char(word, *c);
    }
    *rest = c;
    return quote ? error_invalid(err, "a quote is never closed; add the %c", quote) : 1;
}

static int read_host(struct ini_reader *reader, const char *line)
{
    struct buf pattern = {0}, word = {0};
    struct inventory_addresses addresses = {0};
    int rc = next_word(&line, &pattern, reader->err);
    while (rc >= 0 && (rc = next_word(&line, &word, reader->err)) > 0)
        rc = read_variable(reader, buf_text(&word), &addresses, NULL);
    if (rc == 0)
        rc = inventory_add_pattern(reader->inventory, reader->group, buf_text(&pattern), &addresses,
                                   reader->err);
    buf_fini(&pattern);
    buf_fini(&word);
    return rc;
}

/* A group may be named before the section that declares it. */
static struct inventory_group *name_group(struct ini_reader *reader, const char *text,
                                          size_t length)
{
    char *name = xstrndup(text, length);
    bool known = index_find(&reader->inventory->groups, name) != NULL;
    struct inventory_group *group = inventory_group(reader->inventory, name, reader->err);
    if (group && !known)
        group->undeclared_line = reader->line;
    free(name);
    return group;
}

static int read_child(struct ini_reader *reader, const char *line)
{
    size_t length = strcspn(line, BLANKS ":]=");
    if (length == 0 || !is_at_end(line + length))
        return error_invalid(reader->err, "expected one group's name in a children section");
    struct inventory_group *child = name_group(reader, line, length);
    return child ? inventory_add_child(reader->inventory, reader->group, child, reader->err) : -1;
}

static int read_header(struct ini_reader *reader, const char *line)
{
    const char *name = line + 1, *after = name + strcspn(name, BLANKS ":]");
    const char *close = after + strcspn(after, BLANKS "]");
    if (after == name || *close != ']' || !is_at_end(close + 1))
        return error_invalid(reader->err,
                             "write a section as [NAME], [NAME:children] or "
                             "[NAME:vars], with no spaces; only a # comment may follow");
    char *type =
        after == close ? xstrdup("hosts") : xstrndup(after + 1, (size_t)(close - after - 1));
    int section = text_find(ini_section_names, type);
    if (section < 0)
        error_unknown_word(reader->err, "type of section", type, ini_section_names);
    free(type);
    if (section < 0)
        return -1;

    reader->section = (enum ini_section)section;
    reader->group = name_group(reader, name, (size_t)(after - name));
    if (reader->group && section != INI_SECTION_VARS)
        reader->group->undeclared_line = 0;
    return reader->group ? 0 : -1;
}

/* A host may start with a bracket too, but then its name goes on: [1:3]web, [2001:db8::1]:22. */
static bool is_header(const char *line)
{
    if (line[0] != '[')
        return false;
    size_t length = strcspn(line, BLANKS "#;");
    const char *close = memchr(line, ']', length);
    return !close || close == line + length - 1;
}

static int read_line(struct ini_reader *reader, const char *line)
{
    if (!*line || *line == '#' || *line == ';')
        return 0;
    if (is_header(line))
        return read_header(reader, line);
    switch (reader->section) {
    case INI_SECTION_HOSTS:
        return read_host(reader, line);
    case INI_SECTION_CHILDREN:
        return read_child(reader, line);
    case INI_SECTION_VARS:
        break;
    }
    return read_variable(reader, line, &reader->group->addresses, &reader->group->priority);
}

static int read_lines(struct ini_reader *reader, const struct buf *text)
{
    /* The text ends in a newline, so only a NUL within it can stop a line short of one. */
    for (const char *at = text->data; at < text->data + text->length;) {
        size_t length = strcspn(at, "\r\n");
        reader->line++;
        if (!at[length])
            return error_invalid(reader->err, "this is not text; save the file as UTF-8");
        char *line = trimmed_copy(at, length);
        int rc = read_line(reader, line);
        free(line);
        if (rc < 0)
            return -1;
        at += length + (text_starts_with(at + length, "\r\n") ? 2 : 1);
    }
    return 0;
}

static int refuse_undeclared(struct ini_reader *reader)
{
    const struct inventory_group *first = NULL;
    INDEX_FOREACH(struct inventory_group, group, &reader->inventory->groups) {
        if (group->undeclared_line && (!first || group->undeclared_line < first->undeclared_line))
            first = group;
    }
    if (!first)
        return 0;
    reader->line = first->undeclared_line;
    return error_invalid(reader->err,
                         "the group %s is never declared; correct the name, or add a section [%s]",
                         first->name, first->name);
}

int inventory_read_ini(struct inventory *inventory, const char *name, const struct buf *text,
                       struct error *err)
{
    struct ini_reader reader = {.inventory = inventory, .group = inventory->ungrouped, .err = err};
    if (read_lines(&reader, text) < 0 || refuse_undeclared(&reader) < 0)
        return error_prefix(err, "%s:%zu", name, reader.line);
    return 0;
}
