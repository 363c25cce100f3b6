/* The kernel's present settings, in the /proc/sys of the agent's root. */
#ifndef PROBES_SYSCTL_RUNNING_H
#define PROBES_SYSCTL_RUNNING_H
#include "probes/fs/root.h"

/* A value goes into the facts, so a longer one is an error. */
#define SYSCTL_VALUE_BYTES_MAX 8192

/* The value, for the caller to free. A setting that the kernel lacks is ERROR_NOT_FOUND. */
char *sysctl_running_read(const struct root *root, const char *name, struct error *err);

/* Fail unless the kernel has this value afterwards. It may then have taken a part of it. */
int sysctl_running_write(const struct root *root, const char *name, const char *value,
                         struct error *err);

/* Whether the value can be read, and is this one. */
bool sysctl_running_is(const struct root *root, const char *name, const char *value);
#endif
