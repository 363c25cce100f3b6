/* What a fix does to its step's lease (guard/lease_file.h). The worker does this and not the agent,
 * because a fix outlives the agent. The caller holds the fix lock, and passes its request. */
#ifndef WORKER_FIX_LEASE_H
#define WORKER_FIX_LEASE_H
#include "base/json.h"

enum fix_ending {
    FIX_RAN_TO_ITS_END, /* Well or badly. */
    FIX_TOUCHED_NOTHING,
    FIX_WAS_CUT_SHORT,
};

/* If the step asks for a lease, it is durable and guarded once this succeeds. After a failure the
 * fix must not run. Call it before becoming a subreaper, or the guard would be the fix's child. */
int fix_lease_begin(json_t *request, struct error *err);

/* Let the lease run again, or end it if this was the controller's undo. */
void fix_lease_end(const json_t *request, enum fix_ending ending);
#endif
