/* Whether files have changed, told without reading them. A set of stamps is a JSON object that
 * gives each path's inode, size and ctime, which no program can set back. Links are followed. */
#ifndef GUARD_STAMPS_H
#define GUARD_STAMPS_H
#include <time.h>

#include "base/json.h"

/* Returns the second in which the file last changed, or 0 if it is missing, which is noted too. */
time_t stamps_add(json_t *stamps, const char *path);

bool stamps_are_current(json_t *stamps);
#endif
