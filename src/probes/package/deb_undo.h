/* Taking back a change to Debian packages, from the entry that deb_save.h made. */
#ifndef PROBES_PACKAGE_DEB_UNDO_H
#define PROBES_PACKAGE_DEB_UNDO_H
#include "probes/frame/probe.h"

undo_action deb_undo_check, deb_undo_restore, deb_undo_finish;
#endif
