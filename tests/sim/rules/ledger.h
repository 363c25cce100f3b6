/* What an observer of the store and of the controller's sockets knows of each rollout and each
 * step: what was sent, what was answered, and how it is stored. The rules about rollouts go by this
 * and by the machines, and never by what the core has in memory. */
#ifndef SIM_LEDGER_H
#define SIM_LEDGER_H
#include "core/link.h"
#include "world/fixer.h"

/* In ledger.rollouts. */
struct noted_rollout {
    char *name;
    json_t *record;     /* As stored; NULL once it is deleted. */
    struct index steps; /* Of struct noted_step. */

    /* A round is what the waves vouch for. The next begins when an operator resumes or retries the
     * rollout, or changes what one of its targets would receive. */
    size_t round;
    size_t stopped_in;   /* The round in which its record was last paused or aborted. */
    bool has_kept;       /* A host, since the last such change. */
    bool policy_changed; /* Steps under way may then follow the old one. */
};

/* One go of a step at its target. It lasts until the step is stored as pending again. */
struct attempt {
    bool has_begun; /* A fix was sent, and not answered with `not-started`. */
    bool had_begun; /* Before the latest was sent. */
    int64_t began_ms;
    size_t round;
    bool is_retry;           /* It takes up what an earlier attempt has left on the host. */
    bool has_slot, had_slot; /* It has yet to pass its gates, or to fail. */
    bool has_taken_host;     /* Something was sent since it was last stored as not running. */
    bool is_leased, keep_was_sent;
    bool owes_reboot, ran_hook;
    unsigned audited; /* A bit for each subject that applied to the host at its latest fix. */
    json_t *parts;    /* The id of the latest fix for each task, hook, reboot and undo. */
    char *awaited;    /* The fix of which the controller has yet to hear. */
    uint64_t sent_in; /* The run of the controller that sent it. */
    bool awaits_undo; /* That fix belongs to an undo. */
    int64_t ended_ms; /* When it heard of the last one that ran, not counting those. */
};

/* In noted_rollout.steps. */
struct noted_step {
    char *name; /* "SUBCLOUD/HOST" */
    char *site;
    struct noted_rollout *rollout;
    struct machine *host;                     /* NULL for a polled subcloud. */
    json_t *record;                           /* As stored; NULL once it is deleted. */
    bool stored_as_failed, stored_as_soaking; /* The rules ask this at each turn. */
    bool was_deleted;  /* Its host was, at some time after it had been touched. */
    bool is_dismissed; /* Its rollout has been aborted since it was stored as failed. */
    struct attempt attempt;
};

struct ledger {
    struct index rollouts;
    json_t *fixes_sent; /* For each id, the name of its rollout. */
};

#define EACH_NOTED_STEP(step, noted_rollout) \
    INDEX_FOREACH(struct noted_step, step, &(noted_rollout)->steps)

/* The entries for the key of a record, which are made if need be. *step is NULL for a rollout's own
 * record. Returns NULL if the key is not under a rollout. */
struct noted_rollout *ledger_open(struct world *world, const char *key, struct noted_step **step);

/* Take in a record as it is stored; NULL deletes it. */
void ledger_note_rollout(struct world *world, struct noted_rollout *rollout, json_t *record);
void ledger_note_step(struct noted_step *step, json_t *record);

void ledger_note_fix(struct world *world, struct noted_step *step, const json_t *fix);

/* `boot_id` is that of the machine which says so; NULL for a polled subcloud. */
void ledger_note_result(struct world *world, const struct fix_result *result, const char *boot_id);

/* The step whose record names this fix, or this trial; else NULL. */
struct noted_step *ledger_step_of_fix(const struct world *world, const char *fix_id);
struct noted_step *ledger_step_of_trial(const struct world *world, const char *trial_id);

void ledger_fini(struct ledger *ledger);

/* Readings of a step's record. */
bool record_is(const json_t *record, const char *state);
bool record_is_over(const json_t *record);
json_t *record_trial(const json_t *record);
bool record_trial_ended(const json_t *record, const char *how); /* NULL for in any way. */
bool record_is_failure(const json_t *record);
bool record_is_of_deleted_host(const json_t *record);
bool record_is_on_trial(const json_t *record);

bool record_is_stopped(const json_t *record); /* Of a rollout: paused or aborted. */

/* Whether the step puts its target back: its trial has ended, or its rollout undoes another. */
bool noted_step_undoes(const struct noted_step *step);
bool noted_step_heals(const struct noted_step *step);

/* Whether its host is drained, and it was this step's hook that did that. */
bool noted_step_has_drained(const struct world *world, const struct noted_step *step);

/* Which phase of its check the record has come to; 0 also for a check that has none. */
int64_t noted_rollout_phase(const struct noted_rollout *rollout, const json_t *record);

/* Whether a step that has begun must go on, even in a pause. */
bool noted_rollout_sees_steps_through(const struct noted_rollout *rollout);

/* Whether it has steps in more than one subcloud, so that its waves count those. */
bool noted_rollout_counts_sites(const struct noted_rollout *rollout);
#endif
