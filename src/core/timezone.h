/* What to tell an operator about a subcloud's timezone, and about its window in that zone. */
#ifndef CORE_TIMEZONE_H
#define CORE_TIMEZONE_H
#include "core/core.h"

/* Fail with why the controller does not know this zone, and what to do about it. */
int timezone_refuse(const struct core *core, const char *zone, struct error *err);

/* Why the window of the subcloud's group keeps it waiting. The caller frees the result. */
char *timezone_describe_window(const struct core *core, const struct subcloud *subcloud);
#endif
