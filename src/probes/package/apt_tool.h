/* Running apt's programs on the agent's root, and reading what they say. A fix holds dpkg's
 * lock throughout, so that what apt plans is what it then does. Packages are named by their keys
 * (dpkg_tool.h). */
#ifndef PROBES_PACKAGE_APT_TOOL_H
#define PROBES_PACKAGE_APT_TOOL_H
#include "probes/frame/probe.h"

#define APT_ARCHIVES "/var/cache/apt/archives"

/* Call this before any of the rest. */
int apt_prepare(struct fix_context *context, struct error *err);

/* A command (tool.h) that runs apt-get, apt-cache or apt-mark, and takes no lock. */
json_t *apt_command(const struct fix_context *context, const char *program);

/* Keep `apt-get update` out. `*lock` is -1 while no lock is held. */
int apt_lock_lists(struct fix_context *context, int *lock, struct error *err);
void apt_unlock_lists(int *lock);

/* Fetch new lists. This fails if any source does. */
int apt_refresh(struct fix_context *context, struct error *err);

/* {PLACE: the fields of its release, such as "o=Debian,l=Debian-Security"}, for each list of
 * packages that the host has. */
json_t *apt_lists(struct fix_context *context, struct error *err);

/* A value that changes when a source is added or taken away, or a list is lost. */
json_t *apt_describe_sources(struct fix_context *context, struct error *err);

/* {KEY: {"candidate", "offers"}} for a list of keys. The candidate, if there is one, is the version
 * that apt would choose. An offer is as below, with its "places" and the flag "phased". */
json_t *apt_policies(struct fix_context *context, json_t *keys, struct error *err);

/* The versions that the repositories offer, as offers.h has them. */
json_t *apt_offers(struct fix_context *context, const char *key, struct error *err);

/* Fetch one version of a package into a folder. */
int apt_download(const struct fix_context *context, const char *key, const char *version,
                 const char *folder, struct error *err);

/* The paths at which apt has, once it has downloaded them, the packages of {KEY: version}. */
json_t *apt_locate_downloads(struct fix_context *context, json_t *versions, struct error *err);

/* {KEY: true} for each package that is marked as installed only for the sake of others. */
json_t *apt_automatic(struct fix_context *context, struct error *err);

/* Give the keys of `packages` the mark "auto" or "manual". */
int apt_mark(struct fix_context *context, const char *mark, json_t *packages, struct error *err);
#endif
