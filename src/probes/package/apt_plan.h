/* Working out what apt-get must be told so that a `package` check is met, and what it will then do.
 * Planning changes no package. */
#ifndef PROBES_PACKAGE_APT_PLAN_H
#define PROBES_PACKAGE_APT_PLAN_H
#include "probes/frame/probe.h"

/* The caller fills in the first five, which are borrowed. Packages are named by their keys. */
struct apt_plan {
    struct fix_context *context;
    json_t *spec;
    json_t *installed; /* From dpkg_list(). */
    json_t
        *targets; /* {KEY: true}: the copies to change. With none, the plan mends what is broken. */

    json_t *updates; /* Or NULL. {KEY: version}: what to upgrade, in place of any targets. */

    int lists_lock; /* The caller's, or -1. A plan holds only while the lists stay as they are. */

    /* {KEY: version, or null to remove it}. */
    json_t *asked; /* What apt-get is told: the targets, and what they need in one exact version. */
    json_t *changes; /* What it will do. */
};

/* Make the plan, in place of any earlier one. Unless the lists are `fresh`, a downgrade fails,
 * since a newer version may have come out that meets the terms too. */
int apt_plan_make(struct apt_plan *plan, bool fresh, struct error *err);
void apt_plan_fini(struct apt_plan *plan);

/* The command (tool.h) that carries it out. `option` may be NULL. */
json_t *apt_plan_command(const struct apt_plan *plan, const char *option);

/* Put in `changes` what a full upgrade would do, in the form of a plan's. Returns as tool_ask(). */
int apt_rehearse_upgrade(struct fix_context *context, json_t *changes, struct error *err);
#endif
