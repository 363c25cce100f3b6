/* The controller's account of a change to many entries, for people. */
#ifndef CLI_VIEWS_REPORT_VIEW_H
#define CLI_VIEWS_REPORT_VIEW_H
#include "base/json.h"

/* The changes listed for each action, so that a large fleet does not flood the terminal. The rest
 * are counted; -o json has all that the controller lists. */
#define REPORT_LISTED_MAX 50

void report_print(json_t *report);
#endif
