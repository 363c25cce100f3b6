/* Running rpm and dnf on the agent's root.
 *
 * A package's key is NAME.ARCH, which stands for its newest copy. A copy that stands beside others,
 * as kernels do, has its full name as its key: NAME-[EPOCH:]VERSION-RELEASE.ARCH. */
#ifndef PROBES_PACKAGE_RPM_TOOL_H
#define PROBES_PACKAGE_RPM_TOOL_H
#include "probes/frame/probe.h"

/* Call this before any of the rest. It waits for an rpm that is at work, since another would not.
 */
int rpm_prepare(struct fix_context *context, struct error *err);

/* Commands, as in tool.h. */
json_t *rpm_command(const struct fix_context *context);
json_t *dnf_command(const struct fix_context *context);

/* The options with which dnf also sees the versions that it holds back. */
#define DNF_WITHOUT_HOLDS "--disableexcludes=all", "--disableplugin=versionlock"

/* A copy is {name, arch, version, key, full}, where `key` is NAME.ARCH and `full` its full name. An
 * epoch of 0 is left out. */
json_t *rpm_copy_new(const char *name, const char *version, const char *arch);

#define RPM_COPY_FORMAT "%{NAME} %{EPOCHNUM}:%{VERSION}-%{RELEASE} %{ARCH}\n"
#define DNF_COPY_FORMAT "%{name} %{epoch}:%{version}-%{release} %{arch}\n"

/* Run a query that prints a line in one of those formats for each copy, and return the list of
 * them. */
json_t *rpm_ask_for_copies(struct fix_context *context, json_t *command, struct error *err);

/* Every installed copy, under each of its keys. */
json_t *rpm_list(struct fix_context *context, struct error *err);
#endif
