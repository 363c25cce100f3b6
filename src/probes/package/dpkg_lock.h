/* dpkg's locks, taken as apt takes them: see frontend.txt in dpkg's specifications. */
#ifndef PROBES_PACKAGE_DPKG_LOCK_H
#define PROBES_PACKAGE_DPKG_LOCK_H
#include "probes/frame/probe.h"

/* For the environment of a dpkg that runs while we hold the lock. */
#define DPKG_FRONTEND_LOCKED "DPKG_FRONTEND_LOCKED=1"

/* Wait, until near the fix's deadline, for other package managers to finish, and keep them out
 * until the returned descriptor is closed. The fix's output and the agent's log say who is waited
 * for. */
int dpkg_lock(struct fix_context *context, struct error *err);
#endif
