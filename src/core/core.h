/* Muster's rules, with no I/O, clock, thread or global state. An adapter reports what happened
 * (link.h, writer.h), calls core_run(), and carries out the actions that come out (action.h). The
 * controller and the simulator are two such adapters. */
#ifndef CORE_CORE_H
#define CORE_CORE_H
#include "base/rng.h"
#include "core/action.h"
#include "core/apply.h"
#include "core/attention.h"
#include "core/facts_pool.h"
#include "core/fleet.h"
#include "core/isolation.h"
#include "core/journal.h"
#include "core/link.h"
#include "core/recovery.h"
#include "core/renewal.h"
#include "core/rollout.h"
#include "core/wall_clock.h"
#include "core/writer.h"

enum core_phase { CORE_LOADING, CORE_STARTING, CORE_RUNNING, CORE_STOPPING, CORE_FREEING };

struct core {
    enum core_phase phase;
    struct fleet fleet;
    struct link *links; /* By id. */
    struct actions actions;
    bool delivers_alarms; /* Set by an adapter that wants ACTION_ALARM. */

    /* Optional. What to do about a timezone that rollouts.zone_offset does not know. It is given
     * the same context, and keeps the text. */
    const char *(*zone_advice)(void *context, const char *zone);

    struct instant now;
    struct rng rng;
    struct timers timers;
    struct attention attention;
    struct timers attentive_timers;
    struct wall_clock wall_clock;

    struct writer writer;
    struct sweep sweep;
    struct backlog backlog;
    struct journal journal;
    struct timer summary;

    struct facts_pool facts_pool;
    uint64_t last_request; /* Numbers the probes of this run. */
    size_t audits_pending;
    int64_t audit_lag_ms; /* How long after it was due the last probe was sent. */

    struct health_queues health;
    struct isolation isolation;
    struct recovery recovery;
    struct rollouts rollouts;
    struct renewal renewal;
    struct index own_alarms;
    struct unsaved unsaved;

    uint64_t epoch; /* Rises with each start; agents refuse a lower one. */
    bool lapsed;    /* See core_lapse(). */
    char *lapse_reason;
    struct write epoch_write;
    struct timer epoch_retry;

    /* What the store says of the run before. */
    struct {
        uint64_t stopped_epoch; /* Its own, if it stopped cleanly. */
        uint64_t graced_epoch;  /* Its own, if it lasted until its agents were back. */
        int64_t alive_wall_ms;
        int64_t away_wall_ms; /* Since when its agents may have been without a controller. */
        json_t *last_event;
        bool took_over; /* Set by the adapter: that run was elsewhere, and did not hand over. */
    } past;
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

/* An adapter asks before it signs anything, or takes anything for expired. */
bool core_trusts_clock(struct core *core, struct instant now);

/* The latest wall time that has surely come. Whatever is erased for its age goes by this. */
int64_t core_expiry_wall_ms(const struct core *core);

/* The caller ends each action with action_fini(). */
bool core_next_action(struct core *core, struct action *action);

/* Shut-down: core_stop(), then go on running until core_is_stopped(). Queued changes are finished
 * and the backlog is saved, unless the store fails; links that close no longer count. */
void core_stop(struct core *core, struct instant now);
bool core_is_stopped(const struct core *core);

/* After core_stop(): the lease has lapsed, so all that the core knows of the fleet is going stale.
 * While there is a `reason`, which is what ails the database, it raises an alarm. */
void core_lapse(struct core *core, const char *reason, struct instant now);

/* The store must have finished with any batch. Changes still queued are answered with an error. */
void core_free(struct core *core);

/* For the rest of the core. */

/* Each way into the core starts with this. */
void core_advance(struct core *core, struct instant now);
int64_t core_attentive_ms(const struct core *core);

/* Records under "meta/". */
bool core_knows_meta(const char *key);
void core_apply_meta(struct core *core, const char *key, json_t *body);
#endif
