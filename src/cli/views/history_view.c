#include "cli/views/history_view.h"

#include <stdio.h>

#include "cli/output/table.h"
#include "cli/views/report_view.h"

void history_print_entry(json_t *entry)
{
    static const struct column columns[] = {
        {"Revision", "revision", CELL_DIGITS},
        {"Time", "time", CELL_TIME},
        {"User", "user", CELL_TEXT},
        {"Message", "message", CELL_TEXT},
        {0},
    };
    record_print(columns, entry);
    size_t i;
    json_t *change, *changes = json_object_get(entry, "changes");
    if (json_array_size(changes) > 0)
        putchar('\n');
    json_array_foreach(changes, i, change)
        report_print_change(change);
    report_print_left_out(entry);
}
