/* The saved steps and the lease of one in-memory host. They keep a real agent's rules, side
 * connections included, but an undo takes no time and runs no command. */
#ifndef SWARM_TRIAL_H
#define SWARM_TRIAL_H
#include "link/session.h"
#include "swarm/hosts.h"

/* Start with the first three members set, and the rest zeroed. */
struct host_trial {
    struct event_base *loop;
    struct session *session;
    struct host_changes *changes;

    json_t *saved;       /* By step, oldest first: the changes from before it. */
    char *step;          /* Of the latest lease, or NULL. */
    const char *outcome; /* A LEASE_WORD, or NULL while the step is on trial. */
    int64_t term_ms;
    struct event *expiry;
    bool fix_is_running, has_reached, wants_keep;
};

/* Whether the lease lets this fix run. If so, trial_end_fix() must follow. */
bool trial_begin_fix(struct host_trial *trial, const struct fix_request *request);
void trial_end_fix(struct host_trial *trial);

int trial_undo(struct host_trial *trial, const char *step, struct error *err);

/* What comes from the session: a `lease`, a side connection that has got through, a new link. */
void trial_take(struct host_trial *trial, const struct lease_request *request);
void trial_reached(struct host_trial *trial);
void trial_report(const struct host_trial *trial);

void trial_fini(struct host_trial *trial);
#endif
