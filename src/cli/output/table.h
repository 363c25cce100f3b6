/* JSON objects as aligned text. */
#ifndef CLI_OUTPUT_TABLE_H
#define CLI_OUTPUT_TABLE_H
#include "base/json.h"

/* A wider cell is shown whole, but does not widen its column. */
#define TABLE_PADDED_WIDTH_MAX 64

enum cell_type {
    CELL_TEXT,
    CELL_STATE, /* Coloured by its meaning. */
    CELL_TIME,
    CELL_DIGITS, /* A number that is no count, and so has no commas. */
};

/* A table of columns ends with a row that has no title. */
struct column {
    const char *title;
    const char *key;
    enum cell_type type;
};

/* Start with {.columns = ...}. */
struct table {
    const struct column *columns;
    struct buf cells; /* Row by row, each ending in a NUL. */
    size_t rows;
};

void table_add(struct table *table, const json_t *object);

/* Prints nothing if there is no row. */
void table_print(const struct table *table);
void table_fini(struct table *table);

/* A table of a list's items. `row` makes a new object of an item; with NULL they serve as they are.
 */
void table_print_list(const struct column *columns, const json_t *items,
                      json_t *(*row)(json_t *item));

/* After an empty line, a row for each member of `map`, with its key as "name". */
void table_print_members(const struct column *columns, json_t *map);

/* One object, with a line for each column. */
void record_print(const struct column *columns, const json_t *object);

/* Append a value as a cell shows it: "1,412", "yes", "a, b", "key=value", and "-" for nothing. */
void cell_format(struct buf *out, json_t *value);
#endif
