/* Taking back a change to rpm packages, from the entry that rpm_save.h made. */
#ifndef PROBES_PACKAGE_RPM_UNDO_H
#define PROBES_PACKAGE_RPM_UNDO_H
#include "probes/frame/probe.h"

undo_action rpm_undo_check, rpm_undo_restore;
#endif
