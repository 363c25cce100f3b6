/* Asking dpkg-deb about a .deb file. Its path is one of the machine, not of the root. */
#ifndef PROBES_PACKAGE_DEB_FILE_H
#define PROBES_PACKAGE_DEB_FILE_H
#include "probes/frame/probe.h"

struct deb_identity {
    char name[256], arch[64], version[256];
};
int deb_identify(struct fix_context *context, const char *path, struct deb_identity *identity,
                 struct error *err);

/* Append the package's list of conffiles, if it has one: a line for each. */
int deb_read_conffiles(struct fix_context *context, const char *path, struct buf *list,
                       struct error *err);

/* Read all of the file, and fail if it is damaged. */
int deb_verify(struct fix_context *context, const char *path, struct error *err);
#endif
