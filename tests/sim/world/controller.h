/* The process around the real core: it feeds it what has arrived, runs it, carries out its actions
 * and has the rules checked. Each such turn is one step of the simulation. */
#ifndef SIM_CONTROLLER_H
#define SIM_CONTROLLER_H
#include "core/core.h"
#include "world/network.h"

struct controller {
    struct core *core; /* NULL while it is down. */
    struct list inbox;
    struct timer turn;
    bool stopping;
    bool unplugged;    /* Down with its machine, so that nobody's connection is refused. */
    int64_t ready_ms;  /* When this run was first ready; 0 until then. */
    int64_t resume_ms; /* When the latest stall ends. */
    int64_t long_stall_ends_ms;
    uint64_t runs;
    int64_t clock_ahead_ms, clock_set_ms;
    json_t *alarms_before; /* At the end of the run before, if all was stored. */
};

void controller_init(struct controller *controller);
void controller_fini(struct world *world);

/* Each of these does nothing if it makes no sense at the moment. */
void controller_start(struct world *world);
void controller_stop(struct world *world);
void controller_kill(struct world *world);
void controller_unplug(struct world *world);
void controller_stall(struct world *world, int64_t duration_ms);

/* At any time, also while it is down. */
void controller_set_clock(struct world *world, int64_t ahead_ms);

/* Whether it would answer a request now. */
bool controller_is_serving(const struct world *world);

/* Whether it has nothing left to store. */
bool controller_is_saved(const struct world *world);

void controller_receive(struct world *world, struct message *message);

/* Have it take a turn, after a call into the core. */
void controller_wake(struct world *world);
#endif
