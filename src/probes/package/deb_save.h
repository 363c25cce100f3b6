/* Securing all that is needed to take back a change to Debian packages without the network. */
#ifndef PROBES_PACKAGE_DEB_SAVE_H
#define PROBES_PACKAGE_DEB_SAVE_H
#include "probes/frame/probe.h"

/* Call this just before the change, under dpkg's lock. `planned` is {KEY: the new version, or null
 * for a removal}, and `debs` lists the paths of the files that will be installed. It fails only if
 * the fix must not go on. */
int deb_save(struct fix_context *context, json_t *planned, json_t *debs, struct error *err);
#endif
