/* What a change does to an entry's values and to the content of files, for people. */
#ifndef CLI_VIEWS_DIFF_VIEW_H
#define CLI_VIEWS_DIFF_VIEW_H
#include "base/json.h"

/* Print a list of {path, diff} or {path, summary}; NULL is an empty one. A character that would
 * steer the terminal or could not be seen is written out, as ^M or <U+FEFF>. */
void diffs_print(const json_t *diffs);

/* Print "mode: 0644 -> 0600" for each value that differs between a change's `before` and `after`,
 * and the values of what it creates or deletes. Content is left to the diffs. */
void changed_values_print(const json_t *change);
#endif
