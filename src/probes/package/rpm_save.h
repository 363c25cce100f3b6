/* Securing all that is needed to take back a change to rpm packages without the network. */
#ifndef PROBES_PACKAGE_RPM_SAVE_H
#define PROBES_PACKAGE_RPM_SAVE_H
#include "probes/frame/probe.h"

/* Call this just before the change. `installed` is from rpm_list(), and `planned` is the `changes`
 * of a dnf_plan. It fails only if the fix must not go on. */
int rpm_save(struct fix_context *context, json_t *installed, json_t *planned, struct error *err);
#endif
