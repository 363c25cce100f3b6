#include "formats/yaml_text.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/yaml.h"
#include "sys/file.h"

#define NO_BREAK_SPACE "\xC2\xA0"

const char *yaml_text_load(const char *path, struct buf *bytes, struct error *err)
{
    if (!text_equal(path, "-"))
        return file_read(path, YAML_FILE_BYTES_MAX, bytes, err) < 0 ? NULL : path;
    if (fd_read_all(STDIN_FILENO, YAML_FILE_BYTES_MAX, bytes, err) == 0)
        return "standard input";
    error_prefix(err, "standard input");
    return NULL;
}

int yaml_text_blame(const char *name, yaml_mark_t mark, struct error *err)
{
    return error_prefix(err, "%s:%zu:%zu", name, mark.line + 1, mark.column + 1);
}

static bool ends_line(const char *c)
{
    return c[0] == '\n' || (c[0] == '\r' && c[1] != '\n');
}

static yaml_mark_t mark_at(const struct buf *text, size_t offset)
{
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < offset && i < text->length; i++) {
        if (ends_line(&text->data[i]))
            mark = (yaml_mark_t){.line = mark.line + 1};
        else if ((text->data[i] & 0xC0) != 0x80)
            mark.column++;
    }
    return mark;
}

/* Tell the encoding by the byte order mark, or else by the zeros around a first character in ASCII.
 * Returns NULL for UTF-8. */
static const char *wide_encoding(const unsigned char *b, size_t length)
{
    if (length < 2)
        return NULL;
    if ((b[0] == 0xFF && b[1] == 0xFE) || (b[0] && !b[1]))
        return length >= 4 && !b[2] && !b[3] ? "UTF-32LE" : "UTF-16LE";
    if ((b[0] == 0xFE && b[1] == 0xFF) || (!b[0] && b[1]))
        return "UTF-16BE";
    return !b[0] ? "UTF-32BE" : NULL;
}

/* On failure `text` ends where the bad bytes begin. */
static int convert(const char *encoding, const char *bytes, size_t length, struct buf *text)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return -1;
    char *in = (char *)bytes;
    bool stuck = false;
    while (length > 0 && !stuck) {
        char chunk[4096], *out = chunk;
        size_t room = sizeof(chunk);
        stuck = iconv(converter, &in, &length, &out, &room) == (size_t)-1 && errno != E2BIG;
        buf_add(text, chunk, sizeof(chunk) - room);
    }
    iconv_close(converter);
    return stuck ? -1 : 0;
}

static unsigned long escaped_unit(const char *escape)
{
    char digits[5] = {0};
    memcpy(digits, escape + 2, 4);
    return strtoul(digits, NULL, 16);
}

/* In valid JSON each backslash starts an escape, and each high surrogate has its low one. */
void yaml_text_join_surrogates(struct buf *text)
{
    json_t *json =
        strcasestr(text->data, "\\ud") ? json_loadb(text->data, text->length, 0, NULL) : NULL;
    if (!json)
        return;
    json_decref(json);

    struct buf joined = {0};
    for (const char *c = text->data; *c;) {
        size_t step = *c == '\\' ? 2 : 1;
        if (text_starts_with(c, "\\u") && (escaped_unit(c) & 0xFC00) == 0xD800) {
            buf_printf(&joined, "\\U%08lX",
                       0x10000 + ((escaped_unit(c) & 0x3FF) << 10) + (escaped_unit(c + 6) & 0x3FF));
            step = 12;
        } else {
            buf_add(&joined, c, step);
        }
        c += step;
    }
    buf_fini(text);
    *text = joined;
}

static int to_unmarked_utf8(const char *name, const char *bytes, size_t length, struct buf *text,
                            struct error *err)
{
    const char *encoding = wide_encoding((const unsigned char *)bytes, length);
    if (!encoding) {
        buf_add(text, bytes, length);
    } else if (convert(encoding, bytes, length, text) < 0) {
        error_invalid(err, "this is not valid %s text; save the file as UTF-8", encoding);
        return yaml_text_blame(name, mark_at(text, text->length), err);
    }

    size_t marks = 0;
    while (strncmp(buf_text(text) + marks, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        marks += strlen(BYTE_ORDER_MARK);
    if (marks > 0)
        buf_consume(text, marks);
    return 0;
}

int yaml_text_decode(const char *name, const char *bytes, size_t length, struct buf *text,
                     struct error *err)
{
    if (to_unmarked_utf8(name, bytes, length, text, err) < 0)
        return -1;
    /* Without a final newline, a `|` block at the end would depend on the editor's habits. */
    if (text->length == 0 || !ends_line(&text->data[text->length - 1]))
        buf_add_char(text, '\n');
    return 0;
}

/* A carriage return alone ends a line only in a file with no line feed. Elsewhere it is content. */
static int add_lines(const char *name, const struct buf *saved, struct buf *text, struct error *err)
{
    const char *line = buf_text(saved), *last = line + saved->length;
    char separator = memchr(line, '\n', saved->length) ? '\n' : '\r';
    for (size_t number = 1; line < last; number++) {
        const char *end = memchr(line, separator, (size_t)(last - line));
        size_t length = (size_t)((end ? end : last) - line);
        if (!text_is_utf8(line, length))
            return error_invalid(err, "%s:%zu: this is not UTF-8 text; save the file as UTF-8",
                                 name, number);
        while (end && length > 0 && line[length - 1] == '\r')
            length--;
        buf_add(text, line, length);
        buf_add_text(text, end ? "\n" : "");
        line = end ? end + 1 : last;
    }
    return 0;
}

int yaml_text_decode_plain(const char *name, const char *bytes, size_t length, struct buf *text,
                           struct error *err)
{
    struct buf saved = {0};
    int rc = to_unmarked_utf8(name, bytes, length, &saved, err);
    if (rc == 0)
        rc = add_lines(name, &saved, text, err);
    buf_fini(&saved);
    return rc;
}

/* Lines indented by more than the result may lie in a block, and none does if it is SIZE_MAX. Any
 * `|` or `>` is taken to start one, since a wrong guess that way only leaves a tab in place. */
static size_t block_floor_after(const char *line, size_t length, size_t floor)
{
    size_t indent = strspn(line, " ");
    if (indent <= floor)
        floor = SIZE_MAX;
    if (!memchr(line, '|', length) && !memchr(line, '>', length))
        return floor;
    /* A block whose key is on an earlier line may be indented less than its `|`. */
    if (strchr("|>&!", line[indent]))
        return 0;
    return indent < floor ? indent : floor;
}

void yaml_text_drop_idle_tabs(struct buf *text)
{
    if (!strchr(text->data, '\t') || strlen(text->data) != text->length)
        return;
    struct buf kept = {0};
    size_t floor = SIZE_MAX;
    for (const char *line = text->data, *end; *line; line = end + 1) {
        end = line + strcspn(line, "\r\n"); /* The text ends with one of them. */
        size_t indent = strspn(line, " ");
        const char *rest = line + strspn(line, " \t");
        bool is_idle = rest == end || *rest == '#';
        if (!is_idle)
            floor = block_floor_after(line, (size_t)(end - line), floor);
        buf_add(&kept, line, indent);
        if (!is_idle || indent > floor)
            rest = line + indent;
        buf_add(&kept, rest, (size_t)(end + 1 - rest));
    }
    buf_fini(text);
    *text = kept;
}

static const char *line_start(const struct buf *text, size_t line)
{
    const char *c = text->data;
    for (; *c && line > 0; c++)
        line -= ends_line(c);
    return c;
}

/* If the indentation of the mark's line has a tab, move the mark to it. */
static bool find_indenting_tab(const struct buf *text, yaml_mark_t *mark)
{
    const char *line = line_start(text, mark->line);
    size_t indent = strspn(line, " -");
    if (line[indent] != '\t')
        return false;
    mark->column = indent;
    return true;
}

/* Move the mark to a no-break space, which pasting from a web page leaves where YAML needs a real
 * one. The parser may stumble only on the next line. */
static bool find_no_break_space(const struct buf *text, yaml_mark_t *mark)
{
    const char *from = line_start(text, mark->line > 0 ? mark->line - 1 : 0);
    const char *found = strstr(from, NO_BREAK_SPACE);
    if (!found || found >= line_start(text, mark->line + 1) ||
        (found > from && !strchr(":- \r\n", found[-1])))
        return false;
    *mark = mark_at(text, (size_t)(found - text->data));
    return true;
}

static const char *way_out(const char *problem)
{
    static const struct {
        const char *problem, *advice;
    } rows[] = {
        {"expected ','", "close the bracket, or put quotes around a value that holds , { } [ or ]"},
        {"unexpected end of stream", "close the quotes"},
        {"unexpected document indicator", "close the quotes"},
        {"escape", "write a backslash as \\\\, or use single quotes"},
        {"expected ':'", "write each entry as `key: value`, with a space after the colon"},
        {"mapping values", "check the indentation, or put quotes around a value that holds \": \""},
        {"expected key", "check the indentation and the quotes"},
        {"node content", "close the bracket, or remove a stray comma"},
        {"expected '-'", "check the indentation"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        if (strstr(problem, rows[i].problem))
            return rows[i].advice;
    }
    return "put quotes around a value that starts with a symbol";
}

int yaml_text_explain(const char *name, const struct buf *text, const yaml_parser_t *parser,
                      struct error *err)
{
    const char *problem = parser->problem ? parser->problem : "out of memory";
    yaml_mark_t mark = parser->problem_mark;

    if (parser->error == YAML_READER_ERROR) {
        mark = mark_at(text, parser->problem_offset);
        if (strstr(problem, "control"))
            error_invalid(err, "a control character (U+%04X); remove it, or save the file as UTF-8",
                          (unsigned)parser->problem_value);
        else
            error_invalid(err, "this is not UTF-8 text; save the file as UTF-8");
    } else if (parser->flow_level == 0 && find_indenting_tab(text, &mark)) {
        error_invalid(err, "a tab in the indentation; indent with spaces");
    } else if (find_no_break_space(text, &mark)) {
        error_invalid(err, "a no-break space (U+00A0); type a plain space instead");
    } else if (text_starts_with(line_start(text, mark.line), "```")) {
        error_invalid(err, "a Markdown code fence; remove the lines with ```");
    } else if (parser->context && parser->context_mark.line != mark.line) {
        error_invalid(err, "%s %s that starts on line %zu; %s", problem, parser->context,
                      parser->context_mark.line + 1, way_out(problem));
    } else {
        error_invalid(err, "%s; %s", problem, way_out(problem));
    }
    return yaml_text_blame(name, mark, err);
}
