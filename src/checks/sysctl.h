/* The names and values of kernel settings, as the kind `sysctl` and its probe both read them. */
#ifndef CHECKS_SYSCTL_H
#define CHECKS_SYSCTL_H
#include "base/error.h"

#define SYSCTL_OWN_FOLDER "/etc/sysctl.d"

/* These two accept what is safe in a path and in one line of a file. */
int sysctl_name_check(const char *name, struct error *err);
int sysctl_value_check(const char *value, struct error *err);

/* Where a setting lies below /proc/sys, by either spelling of sysctl.d(5). To be freed. */
NEVER_NULL char *sysctl_path(const char *name);

/* The file that the fix writes for a setting. To be freed. */
NEVER_NULL char *sysctl_own_file(const char *name);

/* Whether two values have the same words. The kernel puts tabs between them. */
bool sysctl_values_equal(const char *value, const char *other);
#endif
