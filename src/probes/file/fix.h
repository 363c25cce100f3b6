/* The fix of the kind `file`. checks/file.c describes its input. */
#ifndef PROBES_FILE_FIX_H
#define PROBES_FILE_FIX_H
#include "probes/frame/probe.h"

int file_fix(struct fix_context *context, json_t *input, struct error *err);
#endif
