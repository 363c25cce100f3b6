/* How far one host, or one polled subcloud, has followed the patch catalogue. */
#ifndef PATCHING_HOST_VIEW_H
#define PATCHING_HOST_VIEW_H
#include "core/core.h"

/* `audit` is of the check `patching`. Returns a new object with the keys of sw-patch's query_hosts,
 * and `subcloud`, `status` and `reason`. */
json_t *patch_host_view(const struct core *core, const struct audit *audit);
#endif
