/* Making a .deb file of a package as it is installed, for a version that is no longer to be had. */
#ifndef PROBES_PACKAGE_DEB_REPACK_H
#define PROBES_PACKAGE_DEB_REPACK_H
#include "probes/frame/probe.h"

/* `package` is from dpkg_list(), and `work` is an empty folder, in which the file is left. */
int deb_repack(struct fix_context *context, json_t *package, const char *work, struct error *err);
#endif
