/* The Debian packages that one patch carries, and their installation by dpkg. */
#ifndef PROBES_PATCH_DEBS_H
#define PROBES_PATCH_DEBS_H
#include "probes/frame/probe.h"

NEVER_NULL struct patch_debs *debs_new(struct fix_context *context);
void debs_free(struct patch_debs *debs);

/* Note a package by its path in the payload. Returns the path in PATCH_WORK at which it must be
 * written before debs_prepare(), for the caller to free. */
NEVER_NULL char *debs_add(struct patch_debs *debs, const char *name);

/* If there are packages, take dpkg's lock, fail if a hold is in the way, and put each one's version
 * in `packages` under its name. */
int debs_prepare(struct patch_debs *debs, json_t *packages, struct error *err);

/* Secure the versions that the install will replace. This fails only if the fix must not go on. */
int debs_save(struct patch_debs *debs, struct error *err);

int debs_install(struct patch_debs *debs, struct error *err);

/* Release dpkg's lock before debs_free() would. */
void debs_unlock(struct patch_debs *debs);
#endif
