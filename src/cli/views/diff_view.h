/* Unified diffs from the controller, for people. */
#ifndef CLI_VIEWS_DIFF_VIEW_H
#define CLI_VIEWS_DIFF_VIEW_H
#include "base/json.h"

/* Print a list of {path, diff} or {path, summary}; NULL is an empty one. A character that would
 * steer the terminal or could not be seen is written out, as ^M or <U+FEFF>. */
void diffs_print(const json_t *diffs);
#endif
