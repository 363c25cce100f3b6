/* Whether the host asks for a reboot. No one sign is given on every host, so three are tried. */
#ifndef PROBES_REBOOT_NEED_H
#define PROBES_REBOOT_NEED_H
#include "probes/frame/probe.h"

/* Set `*reason` to a constant sentence, or to NULL if no reboot is needed. */
int reboot_find_need(const struct probe_context *context, const char **reason, struct error *err);
#endif
