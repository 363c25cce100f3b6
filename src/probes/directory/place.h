/* Where the `path` of a directory check leads on this host, and whether that may be purged. */
#ifndef PROBES_DIRECTORY_PLACE_H
#define PROBES_DIRECTORY_PLACE_H
#include "probes/frame/probe.h"

/* Returns the input's path with no link in it, for the caller to free. This fails if a user's link
 * leads to what is not theirs. With `purge`, it also fails for a system folder, one that holds one,
 * and one that has to do with the agent's state folder. */
char *directory_locate(const struct probe_context *context, json_t *input, struct error *err);
#endif
