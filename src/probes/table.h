/* The table of probes: for each kind of check, how to look at it and how to fix it. */
#ifndef PROBES_TABLE_H
#define PROBES_TABLE_H
#include "probes/frame/probe.h"

/* `name` is a kind, with "+KEY" for each added key that the check has. Returns NULL if the kind or
 * one of those keys is unknown. In muster-worker, a row lacks what only muster-worker-full can do:
 * see table.c. */
const struct probe *probe_find(const char *name);

/* Call every kind's `recover`. */
int probes_recover(const struct probe_context *context, struct error *err);
#endif
