/* The fix of the kind `directory`: one journalled transaction, with its journal in the agent's
 * state folder. checks/directory.c describes its input. All that it saves are entries of the kind
 * `file`, so it needs no undo of its own. */
#ifndef PROBES_DIRECTORY_FIX_H
#define PROBES_DIRECTORY_FIX_H
#include "probes/frame/probe.h"

int directory_fix(struct fix_context *context, json_t *input, struct error *err);

/* Finish or reverse a fix that was cut short, if there is one. */
int directory_recover(const struct probe_context *context, struct error *err);
#endif
