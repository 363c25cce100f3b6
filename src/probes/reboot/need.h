/* Whether the host asks for a reboot. No one sign is given on every host, so three are tried. */
#ifndef PROBES_REBOOT_NEED_H
#define PROBES_REBOOT_NEED_H
#include "probes/frame/probe.h"

#define REBOOT_FLAG_FILE "/run/reboot-required"

/* Set `*reason` to a constant sentence, or to NULL if no reboot is needed. */
int reboot_find_need(const struct probe_context *context, const char **reason, struct error *err);

/* Have that find a need until the next boot, in the way that packages do. */
int reboot_declare_need(const struct root *root, struct error *err);
#endif
