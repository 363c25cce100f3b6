/* A machine's lease, after src/agent/lease_keeper.c and src/worker/guard.c. The guard needs no
 * agent, stands still without power, and reads no wall clock. */
#ifndef SIM_LEASE_H
#define SIM_LEASE_H
#include "world/copies.h"
#include "world/network.h"

enum lease_state {
    HOLDS_NOTHING,
    HOLDS_TRIAL,
    HAS_KEPT,
    IS_RESTORING, /* These three are the parts of its own undo. */
    IS_REBOOTING,
    IS_IN_HOOK,
    HAS_UNDONE,
    HAS_FAILED_TO_UNDO,
};

struct lease {
    enum lease_state state;
    struct saved_step *step;
    int64_t term_ms;
    bool has_after;
    int boots; /* Since the last fix or renewal. */
    struct timer guard;

    /* These are in the agent's memory. */
    bool has_reached; /* A side connection has got through since the last fix. */
    bool keep_awaits; /* What the side connection that is being made is for. */
    struct timer side_connection;
};

bool lease_is_unsettled(const struct lease *lease);

/* Whether a fix of this step, or of none for NULL, may run. */
bool lease_admits(struct world *world, struct machine *machine, const char *step_id);

/* A fix starts. `step` is its key of that name, or NULL. */
void lease_begin_fix(struct world *world, struct machine *machine, const json_t *step);

/* `ends_trial`: the fix was the controller's undo. */
void lease_end_fix(struct world *world, struct machine *machine, bool ends_trial);

/* A MESSAGE_LEASE. */
void lease_take(struct world *world, struct machine *machine, const struct message *message);

/* Say what has become of the latest lease, unless it is still on trial. */
void lease_report(struct world *world, struct machine *machine);

/* The agent has stopped, or a fix has made what it knew worthless. */
void lease_forget_side_connection(struct world *world, struct machine *machine);

void lease_power_off(struct world *world, struct machine *machine);
void lease_boot(struct world *world, struct machine *machine);
#endif
