/* An entry of history with its values, for people. */
#ifndef CLI_VIEWS_HISTORY_VIEW_H
#define CLI_VIEWS_HISTORY_VIEW_H
#include "base/json.h"

void history_print_entry(json_t *entry);
#endif
