/* The guard's undo of a step, and the saved `after` that follows it. Each is an ordinary fix, in a
 * child of the guard, so it has a fix's deadline and leaves no strays. The caller holds the fix
 * lock, and does not have the lease open. */
#ifndef WORKER_OWN_UNDO_H
#define WORKER_OWN_UNDO_H
#include "base/json.h"

/* Make one try at the undo that the lease says has begun, and record how it ended. A try that is
 * cut short or could not begin records nothing, and the next goes on from there. */
void own_undo_run(const char *state, int fix_lock);

/* Clean up after a fix whose end nobody saw. `host` is the lease's. */
void own_undo_settle(const char *state, json_t *host, const char *fix_id, int fix_lock);
#endif
