/* Which installed packages have updates, going by the package lists at hand. apt_pending.c and
 * dnf_pending.c find that out, and change no package. */
#ifndef PROBES_PACKAGE_PENDING_H
#define PROBES_PACKAGE_PENDING_H
#include "base/json.h"

/* What a fix that installs updates has as its `name`, so that its errors read well. */
#define PENDING_NAME "the updates"

/* The caller sets the first member, and makes the three objects. Their keys are packages' keys. */
struct pending {
    bool only_security;

    json_t *ready;      /* What to install: a version for apt, and a copy (rpm_tool.h) for dnf. */
    json_t *held;       /* These have an update, but the package manager leaves them as they are. */
    json_t *unfinished; /* These are half installed, whatever their version. */
    bool lacks_lists;   /* No repository is known at all. */
    bool lacks_security; /* None says which updates are for security. */
};
#endif
