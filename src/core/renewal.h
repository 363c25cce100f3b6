/* Fixes that nobody has to ask for, such as renewing a certificate. They are ordinary rollouts,
 * started by the core, so every limit, window and lock holds for them too. */
#ifndef CORE_RENEWAL_H
#define CORE_RENEWAL_H
#include "base/timers.h"
#include "core/writer.h"

#define RENEWAL_USER "(automatic)"

struct renewal {
    const struct check *check;   /* Where the plan under way has come to, or NULL. */
    struct rollout_draft *draft; /* For that check, or NULL. */
    struct timer timer;
    struct write write;
    bool writing;
    bool started; /* The last look started a rollout, so there may be more to start. */
    bool waiting; /* It found a host that cannot be fixed just now. */
};

/* An audit of an automatic kind is out of sync. */
void renewal_wanted(struct core *core);
#endif
