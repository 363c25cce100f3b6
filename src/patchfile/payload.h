/* The rule for a payload's links, which the builder shares with the reader. */
#ifndef PATCHFILE_PAYLOAD_H
#define PATCHFILE_PAYLOAD_H
#include "base/error.h"

/* Fail unless a link at `path` to `target` stays inside files/. */
int payload_check_link(const char *path, const char *target, struct error *err);
#endif
