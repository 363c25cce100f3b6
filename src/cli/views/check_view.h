/* Checks, as people read them. */
#ifndef CLI_VIEWS_CHECK_VIEW_H
#define CLI_VIEWS_CHECK_VIEW_H
#include "base/json.h"

/* A check may have a file for each host, and long texts. Beyond these, they are only counted. */
#define CHECK_FILES_SHOWN_MAX 5
#define CHECK_LINES_SHOWN_MAX 200

void check_print_list(const json_t *checks);

/* A check of the API, with the subclouds to list under "not_in_sync". */
void check_print(json_t *check);
#endif
