#include "cli/output/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/output/terminal.h"

#define GAP_WIDTH 2

void cell_format(struct buf *out, json_t *value)
{
    size_t start = out->length, i;
    const char *key;
    json_t *item;
    if (json_is_string(value)) {
        buf_add_text(out, json_string_value(value));
    } else if (json_is_integer(value)) {
        buf_add_text(out, count_text((uint64_t)json_integer_value(value)).text);
    } else if (json_is_boolean(value)) {
        buf_add_text(out, json_is_true(value) ? "yes" : "no");
    } else if (json_is_array(value)) {
        json_array_foreach(value, i, item) {
            buf_add_text(out, i ? ", " : "");
            cell_format(out, item);
        }
    } else {
        json_object_foreach(value, key, item) {
            buf_printf(out, "%s%s=", out->length > start ? "," : "", key);
            cell_format(out, item);
        }
    }
    if (out->length == start)
        buf_add_char(out, '-');
}

static char *cell_text(const struct column *column, const json_t *object)
{
    struct buf text = {0};
    json_t *value = json_object_get(object, column->key);
    if (column->type == CELL_DIGITS && json_is_integer(value))
        buf_printf(&text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else
        cell_format(&text, value);
    const char *fraction = column->type == CELL_TIME ? strchr(buf_text(&text), '.') : NULL;
    if (fraction) {
        buf_truncate(&text, (size_t)(fraction - text.data));
        buf_add_char(&text, 'Z');
    }
    char *clean = terminal_clean(buf_text(&text));
    buf_fini(&text);
    return clean;
}

static enum tone cell_tone(const struct column *column, const char *text)
{
    return column->type == CELL_STATE ? tone_of_state(text) : TONE_PLAIN;
}

/* Print text and the gap after it; a width of 0 ends the line instead. */
static void print_cell(enum tone tone, const char *text, size_t width)
{
    print_span(tone, "%s", text);
    size_t used = terminal_width(text);
    if (width == 0)
        putchar('\n');
    else
        printf("%*s", (int)(used < width ? width - used : 0) + GAP_WIDTH, "");
}

static void widen(size_t *width, const char *text)
{
    size_t needed = terminal_width(text);
    if (*width < needed && needed <= TABLE_PADDED_WIDTH_MAX)
        *width = needed;
}

void table_add(struct table *table, const json_t *object)
{
    for (const struct column *column = table->columns; column->title; column++) {
        char *text = cell_text(column, object);
        buf_add(&table->cells, text, strlen(text) + 1);
        free(text);
    }
    table->rows++;
}

void table_print(const struct table *table)
{
    size_t count = 0;
    while (table->columns[count].title)
        count++;
    if (table->rows == 0 || count == 0)
        return;

    size_t *widths = xcalloc(count, sizeof(size_t));
    const char *cell = table->cells.data;
    for (size_t i = 0; i < count; i++)
        widen(&widths[i], table->columns[i].title);
    for (size_t i = 0; i < table->rows * count; i++, cell += strlen(cell) + 1)
        widen(&widths[i % count], cell);
    widths[count - 1] = 0;

    for (size_t i = 0; i < count; i++)
        print_cell(TONE_STRONG, table->columns[i].title, widths[i]);
    cell = table->cells.data;
    for (size_t i = 0; i < table->rows * count; i++, cell += strlen(cell) + 1)
        print_cell(cell_tone(&table->columns[i % count], cell), cell, widths[i % count]);
    free(widths);
}

void table_fini(struct table *table)
{
    buf_fini(&table->cells);
    table->rows = 0;
}

void record_print(const struct column *columns, const json_t *object)
{
    size_t width = 0;
    for (const struct column *column = columns; column->title; column++)
        widen(&width, column->title);
    for (const struct column *column = columns; column->title; column++) {
        char *text = cell_text(column, object);
        print_cell(TONE_STRONG, column->title, width);
        print_cell(cell_tone(column, text), text, 0);
        free(text);
    }
}

void table_print_list(const struct column *columns, const json_t *items,
                      json_t *(*row)(json_t *item))
{
    struct table table = {.columns = columns};
    size_t i;
    json_t *item;
    json_array_foreach(items, i, item) {
        json_t *cells = row ? row(item) : json_incref(item);
        table_add(&table, cells);
        json_decref(cells);
    }
    table_print(&table);
    table_fini(&table);
}

void table_print_members(const struct column *columns, json_t *map)
{
    struct table table = {.columns = columns};
    const char *name;
    json_t *member;
    json_object_foreach(map, name, member) {
        json_t *row = json_copy(member);
        json_put_text(row, "name", name);
        table_add(&table, row);
        json_decref(row);
    }
    if (table.rows > 0)
        putchar('\n');
    table_print(&table);
    table_fini(&table);
}
