/* The controller's account of a change to many entries, for people. */
#ifndef CLI_VIEWS_REPORT_VIEW_H
#define CLI_VIEWS_REPORT_VIEW_H
#include "base/json.h"

#define REPORT_LISTED_MAX 50 /* Of each action; -o json has all that the controller lists. */

void report_print(json_t *report);
#endif
