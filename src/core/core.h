/* Muster's rules, with no I/O, clock, thread or global state. An adapter reports what happened
 * (link.h, writer.h), calls core_run(), and carries out the actions that come out (action.h). The
 * controller and the simulator are two such adapters. */
#ifndef CORE_CORE_H
#define CORE_CORE_H
#include "base/rng.h"
#include "core/action.h"
#include "core/fleet.h"
#include "core/journal.h"
#include "core/link.h"
#include "core/writer.h"

struct core {
    struct fleet fleet;
    struct writer writer;
    struct backlog backlog;
    struct journal journal;
    struct actions actions;
    struct link *links; /* By id. */
    struct rng rng;

    struct instant now;
    struct timers timers;
    uint64_t epoch;        /* Rises with each start; agents refuse a lower one. */
    uint64_t last_request; /* Numbers the probes of this run. */
    size_t audits_pending;
    int64_t audit_lag_ms; /* How long after it was due the last probe was sent. */
};

/* Start-up: core_new(), core_load() for each stored record in byte order of key, core_start(). */
struct core *core_new(uint64_t seed, struct instant now);
int core_load(struct core *core, const char *key, json_t *body, struct error *err);

/* Queues the commit of a new epoch. Admit no agent and answer no request until core_is_ready(). */
void core_start(struct core *core, struct instant now);
bool core_is_ready(const struct core *core);

/* Do a bounded slice of the work that is due. Call it after reading the input that is waiting,
 * then take the actions. Returns when it next wants calling, which may be at once. */
int64_t core_run(struct core *core, struct instant now);

/* The caller ends each action with action_fini(). */
bool core_next_action(struct core *core, struct action *action);

/* Shut-down: core_stop(), then go on running until core_is_stopped(). Queued changes are finished
 * and the backlog is saved, unless the store fails; links that close no longer count. */
void core_stop(struct core *core, struct instant now);
bool core_is_stopped(const struct core *core);

/* The store must have finished with any batch. Changes still queued are answered with an error. */
void core_free(struct core *core);
#endif
