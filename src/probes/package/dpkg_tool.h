/* Running dpkg and dpkg-query on the agent's root, under dpkg's lock. */
#ifndef PROBES_PACKAGE_DPKG_TOOL_H
#define PROBES_PACKAGE_DPKG_TOOL_H
#include "probes/frame/probe.h"

/* For the environment of whatever runs dpkg while we hold the lock. */
#define DPKG_FRONTEND_LOCKED "DPKG_FRONTEND_LOCKED=1"

#define DPKG_HOLD_ADVICE "`apt-mark unhold` releases it"

/* Wait for other package managers to finish, and keep them out until the returned descriptor is
 * closed. This takes the lock as apt does: see frontend.txt in dpkg's specifications. */
int dpkg_lock(struct fix_context *context, struct error *err);

/* The options with which dpkg keeps edited conffiles and stays in the root, as a new list. */
json_t *dpkg_options(const struct root *root);

/* A command (tool.h) that runs dpkg with those options. The caller holds the lock. */
json_t *dpkg_command(const struct root *root);
json_t *dpkg_query_command(const struct root *root);

/* Every package that dpkg knows, by its key. The key is the name that apt uses: NAME for the native
 * architecture and for `all`, and otherwise NAME:ARCH. Each is an object of texts:
 *   key, name, arch, version
 *   id                           the name by which dpkg knows this copy
 *   want, flag, state            the three words of its status
 *   depends, provides, replaces  as in its control file; `depends` includes Pre-Depends
 *   size                         in KiB, or empty
 *   conffiles                    see dpkg_conffiles() */
json_t *dpkg_list(struct fix_context *context, struct error *err);

/* The key that a package of that architecture has, or would have. The caller frees it. */
char *dpkg_key(struct fix_context *context, const char *name, const char *arch, struct error *err);

/* These take an entry of that list, or NULL. A package has a version unless it is gone or has left
 * only its conffiles. */
const char *dpkg_version(json_t *package);
bool dpkg_is_unfinished(json_t *package);
bool dpkg_is_held(json_t *package);

/* Whether all of its files are in place, and its conffiles too. */
bool dpkg_is_unpacked_whole(json_t *package);

/* {PATH: the MD5 of the conffile as it was shipped, or null if this version ships it no more}. */
json_t *dpkg_conffiles(json_t *package);
#endif
