/* Installing or removing one patch. Its records and the files that it keeps change in the same
 * transaction as the host's own files. */
#ifndef PROBES_PATCH_CHANGE_H
#define PROBES_PATCH_CHANGE_H
#include "probes/frame/probe.h"

/* `entry` is one of the fix input's (checks/patch.c). `archive` is the open .patch file, or -1 for
 * a removal. A failure leaves the files as they were, unless the error says otherwise. */
int patch_install_or_remove(struct fix_context *context, json_t *entry, int archive,
                            struct error *err);
#endif
