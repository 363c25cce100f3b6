/* The key `link` of the kind `file`: the path itself is a symbolic link, with exactly this target.
 * What the link leads to does not matter, and need not exist. */
#ifndef CHECKS_FILE_LINK_H
#define CHECKS_FILE_LINK_H
#include "checks/check.h"

/* These three take any spec of the kind. `content_key` is the key by which it says what the file
 * holds, or that it is absent; or NULL. */
int file_link_validate(json_t *spec, const char *content_key, struct error *err);
bool file_link_contradicts(json_t *spec, json_t *other);
void file_link_bind(json_t *spec);

/* These two take a bound spec that has `link`. The facts have been found to make sense. */
void file_link_judge(json_t *spec, json_t *facts, struct verdict *verdict);
json_t *file_link_fix_input(json_t *spec);
#endif
