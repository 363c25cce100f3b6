/* The controller's account of a change to many entries, for people. */
#ifndef CLI_VIEWS_REPORT_VIEW_H
#define CLI_VIEWS_REPORT_VIEW_H
#include "base/json.h"

/* The changes listed for each action, so that a large fleet does not flood the terminal. Of the
 * rest, those with diffs are listed too and the others counted; -o json has all that the controller
 * lists. */
#define REPORT_LISTED_MAX 50

void report_print(json_t *report);

/* "~ check motd: content, mode", and below it any values and diffs that the change has. */
void report_print_change(const json_t *change);

/* Say so if a report, or an entry of history, had no room for the values of some changes. */
void report_print_left_out(const json_t *report);
#endif
