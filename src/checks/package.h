/* The facts of the kind `package`, which package.c describes. */
#ifndef CHECKS_PACKAGE_H
#define CHECKS_PACKAGE_H
#include "base/json.h"

/* Whether dpkg has begun to install or remove a copy, and has not finished. */
bool package_is_half_done(json_t *facts);
#endif
