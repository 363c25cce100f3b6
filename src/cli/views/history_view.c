#include "cli/views/history_view.h"

#include <stdio.h>

#include "cli/output/table.h"
#include "cli/output/terminal.h"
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
    int64_t left_out = json_get_int(entry, "values_left_out", 0);
    if (left_out > 0) {
        putchar('\n');
        print_line("The entry is too large to show whole: the values of %s are left out.",
                   count_of((uint64_t)left_out, "change").text);
    }
}
