/* The agent's side of a step's lease: it renews or keeps the lease when the controller asks, tells
 * the controller what the guard has done, starts a guard if there is none, and says which fixes the
 * lease lets run. The worker arms the lease, and the guard undoes the step. Never blocks, once
 * made. */
#ifndef AGENT_LEASE_KEEPER_H
#define AGENT_LEASE_KEEPER_H
#include "agent/installed_programs.h"
#include "base/json.h"
#include "link/wire/lease.h"
#include "sys/pool.h"

/* The callbacks come from the loop, and borrow their arguments. */
struct lease_keeper_link {
    void (*answered)(void *context, const struct lease_answer *answer);
    /* Make a side connection, or give up the one that is under way. */
    void (*dial_aside)(void *context, bool wanted);
    /* Send what lease_keeper_hold_facts() has held back. */
    void (*send_facts)(void *context, const char *check, uint64_t request, json_t *facts);
    void *context;
};

/* All members are borrowed. */
struct lease_keeper_config {
    struct event_base *loop;
    struct pool *pool; /* With one thread. */
    const char *state;
    struct installed_programs installed;
    struct lease_keeper_link link;

    /* The answer to lease_keeper_admit(): `may_run`, or else `err` if the lease is unreadable. */
    void (*admitted)(void *context, bool may_run, const struct error *err);
    void *context;
};

struct lease_keeper *lease_keeper_new(const struct lease_keeper_config *config);

/* Shut-down: lease_keeper_stop() ends the callbacks; free it after the pool. */
void lease_keeper_stop(struct lease_keeper *keeper);
void lease_keeper_free(struct lease_keeper *keeper);

/* What comes from the session: a `lease`, a side connection that has got through, a new link. */
void lease_keeper_take(struct lease_keeper *keeper, const struct lease_request *request);
void lease_keeper_reached(struct lease_keeper *keeper);
void lease_keeper_report(struct lease_keeper *keeper);

/* Facts that show the guard's undo must not overtake the news of it, or the controller would blame
 * the fix for them. Returns whether these are held back until the lease has been looked at. */
bool lease_keeper_hold_facts(struct lease_keeper *keeper, const char *check, uint64_t request,
                             json_t *facts);

/* Ask whether a fix of this step (or of none) may run. If so, the lease stands still until
 * lease_keeper_end_fix(). lease_keeper_begin_fix() is for a fix that an earlier agent admitted. */
void lease_keeper_admit(struct lease_keeper *keeper, const char *step, int64_t deadline_ms);
void lease_keeper_begin_fix(struct lease_keeper *keeper);
void lease_keeper_end_fix(struct lease_keeper *keeper);

/* A fix with a lease has been started. The first check of the installed programs is the slow one,
 * so it is made while a slow fix runs, and not when the step is waiting to be kept. */
void lease_keeper_look_ahead(struct lease_keeper *keeper);

/* The id of the step that was on trial or being undone at the last look, or NULL. */
const char *lease_keeper_unsettled_step(const struct lease_keeper *keeper);
#endif
