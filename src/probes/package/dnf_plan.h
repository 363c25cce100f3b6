/* Working out what dnf must be told so that a `package` check is met, and what it will then do.
 * Planning changes no package. */
#ifndef PROBES_PACKAGE_DNF_PLAN_H
#define PROBES_PACKAGE_DNF_PLAN_H
#include "probes/frame/probe.h"

/* The caller fills in the first four, which are borrowed. */
struct dnf_plan {
    struct fix_context *context;
    json_t *spec;
    json_t *installed; /* From rpm_list(). */
    json_t *updates;   /* Or NULL. {KEY: copy}: what to upgrade, in place of what `spec` names. */

    json_t *asked;   /* {NAME: true}: what dnf is told to install or remove. */
    json_t *changes; /* {KEY: the copy (rpm_tool.h) that dnf will install, or null to remove it}. */
};

/* Make the plan, in place of any earlier one. With `fresh`, dnf first fetches new lists. Without it
 * a downgrade fails, since a newer version may have come out that meets the terms too. */
int dnf_plan_make(struct dnf_plan *plan, bool fresh, struct error *err);
void dnf_plan_fini(struct dnf_plan *plan);

/* The command (tool.h) that carries it out. `answer` is "--assumeyes" or "--assumeno", and `option`
 * may be NULL. */
json_t *dnf_plan_command(const struct dnf_plan *plan, const char *answer, const char *option);
#endif
