/* Programs that still run code which an update has replaced on the disk. No flag file tells of
 * those: a server keeps the old library, with its faults, until it is restarted. */
#ifndef PROBES_REBOOT_OUTDATED_H
#define PROBES_REBOOT_OUTDATED_H
#include "probes/fs/root.h"

/* {NAME: true}, by the names that the kernel has for them. It sees only the processes that this
 * user may inspect. */
json_t *reboot_find_outdated(const struct root *root, struct error *err);
#endif
