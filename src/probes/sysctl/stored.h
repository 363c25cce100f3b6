/* What the host's files say of a kernel setting. Two programs read them. systemd-sysctl reads the
 * sysctl.d folders at boot, by the rules of sysctl.d(5). `sysctl --system`, which other init
 * systems run at boot and people run at any time, does the same and then reads /etc/sysctl.conf. */
#ifndef PROBES_SYSCTL_STORED_H
#define PROBES_SYSCTL_STORED_H
#include "probes/frame/batch.h"
#include "probes/fs/watch_list.h"

/* The list that checks/sysctl.c describes as `stored`, or NULL. */
json_t *sysctl_stored_read(const struct root *root, struct probe_batch *batch, const char *name,
                           struct error *err);

/* The kernel does not announce a new running value, so that shows at the next interval. */
void sysctl_stored_watch(struct watch_list *watches);
#endif
