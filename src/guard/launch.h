/* Starting the guard, which is a mode of muster-worker: see worker/guard.h. These calls block. */
#ifndef GUARD_LAUNCH_H
#define GUARD_LAUNCH_H
#include "base/error.h"

/* Each takes the state folder as its argument. */
#define GUARD_OPTION_RUN "--guard"
#define GUARD_OPTION_DETACH "--start-guard"
#define GUARD_OPTION_SAVE "--save-guard"

/* Have the worker save a copy of itself, unless the last one is current. `worker` is the path
 * of the installed muster-worker. */
int guard_save(const char *state, const char *worker, struct error *err);

/* Start a guard from the saved copy, unless one is at work. It is no child of the caller, who must
 * not be a subreaper. */
int guard_start(const char *state, struct error *err);

/* The same for a lease that has lost its guard. If the copy is damaged, the installed program is
 * better than no guard at all. */
int guard_revive(const char *state, const char *worker, struct error *err);
#endif
