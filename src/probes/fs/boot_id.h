/* The boot id as it is found inside the root, by which a reboot is recognised. */
#ifndef PROBES_FS_BOOT_ID_H
#define PROBES_FS_BOOT_ID_H
#include "probes/fs/root.h"

/* Reads the file afresh at each call. */
int boot_id_read(const struct root *root, struct phrase *boot_id, struct error *err);
#endif
