/* A rollout fixes checks on many targets, at a pace. It has a lane for each subcloud, and in it
 * a step for each target. The room rollout/ works on it.
 *
 * Lanes and steps hold names and never pointers into the fleet, which may change under them. */
#ifndef CORE_MODEL_ROLLOUT_H
#define CORE_MODEL_ROLLOUT_H
#include "core/model/fleet.h"
#include "core/record/action.h"

/* Rollouts that have not ended. Another is refused, since each is visited whenever a subcloud
 * changes. */
#define ROLLOUTS_LIVE_MAX 100

/* How many ended rollouts are kept: this many that failed, and as many others. Starting a rollout
 * forgets the oldest. */
#define ROLLOUTS_ENDED_MAX 100

/* The same for routine rollouts (rollout_is_routine()), which are counted apart so that they cannot
 * push out an operator's. */
#define ROLLOUTS_ROUTINE_MAX 20

#define FIX_OUTPUT_BYTES_MAX 4096  /* Only this much of the end of a fix's output is stored. */
#define FIX_PROGRESS_BYTES_MAX 300 /* A longer report of a fix's progress is cut short. */

enum rollout_state {
    ROLLOUT_RUNNING,
    ROLLOUT_PAUSED,
    ROLLOUT_COMPLETE,
    ROLLOUT_FAILED, /* Nothing is left to do, and some steps failed. */
    ROLLOUT_ABORTED,
};
#define ROLLOUT_STATE_COUNT 5
extern const char *const rollout_state_names[ROLLOUT_STATE_COUNT + 1];

enum step_state {
    STEP_PENDING,
    STEP_DEFERRED, /* Pending, and held up by something that the rollout cannot change. */
    STEP_RUNNING,
    STEP_COMPLETE,
    STEP_FAILED,
    STEP_SKIPPED,
};
#define STEP_STATE_COUNT 6
extern const char *const step_state_names[STEP_STATE_COUNT + 1];

/* What stands between a step and its next fix. The order matters: see blocker_state(). */
enum blocker {
    /* The step is skipped. */
    BLOCKER_ABORTED,
    BLOCKER_DELETED,
    BLOCKER_NOT_MANAGED,
    BLOCKER_READ_ONLY,
    BLOCKER_NO_CHECK,
    BLOCKER_IN_SYNC,
    /* The step is deferred. */
    BLOCKER_OFFLINE,
    BLOCKER_UNKNOWN,
    BLOCKER_LOCKED,
    BLOCKER_DUPLICATE_IDENTITY,
    BLOCKER_ISOLATED,
    BLOCKER_CLOCK_DOUBTED,
    BLOCKER_TIMEZONE,
    BLOCKER_WINDOW,
    BLOCKER_BARRIER_STUCK,
    /* The step is pending. */
    BLOCKER_RECONNECTING,
    BLOCKER_CLOCK_UNSURE,
    BLOCKER_AUDITING,
    BLOCKER_SPEC_CHANGED,
    BLOCKER_HOST_BUSY,
    BLOCKER_BARRIER,
    BLOCKER_NONE,
};

/* What a step that has a slot is waiting for. It is not stored: a restart resumes at FIXING. */
enum activity {
    ACTIVITY_IDLE,
    ACTIVITY_CHECKING,   /* The audit just before a fix. */
    ACTIVITY_COMMITTING, /* The record that says the fix may have been sent. */
    ACTIVITY_FIXING,     /* The agent's answer. */
    ACTIVITY_CONFIRMING, /* The audit after it. */
    ACTIVITY_GATING,     /* The audits of the gates, and of all its checks together. */
    ACTIVITY_LEAVING,    /* The record of how it ended. */
};

/* One fix in the order that each host goes through: a check, or one phase of one. */
struct task {
    const char *check;
    size_t phase, phases; /* `phases` is 0 for a check that has none. */
};

/* A step's record, into which the strings point. */
struct step_record {
    json_t *json;
    enum step_state state; /* Never deferred. */
    size_t position;       /* An index into the rollout's tasks. */
    bool touched;          /* A fix has run on the target. */
    bool on_trial;      /* While running: an earlier fix has run since it last passed its gates. */
    bool at_gate;       /* It failed at a gate, with the tasks before `position` done. */
    const char *pin;    /* The hash of the specs as they were expanded for the target. */
    const char *fix_id; /* While running. */
    int64_t fix_ms;     /* While running: how long that fix may take, margin included. */
    int64_t started_wall_ms, finished_wall_ms;
    const char *detail; /* How it ended. */
    const char *output; /* The end of a failed fix's output. Only admins may see it. */
};

/* For a step that fixes a polled subcloud through its API. */
struct polled_step {
    bool ordered;       /* The adapter knows that we wait for this fix. */
    bool told_of_abort; /* The adapter knows that the rollout was aborted. */
    char *progress;     /* What the fix last said of its progress, or NULL. */
};

/* The work of one rollout on one target. In lane.steps. */
struct step {
    char *name;       /* The last part of its key. */
    const char *host; /* NULL if its target is a polled subcloud as a whole. */
    char *label;      /* "SUBCLOUD/HOST", or "SUBCLOUD". */
    struct lane *lane;
    struct step_record stored;
    json_t *proposed; /* Its next record. Until that is committed the step stands still. */
    struct list proposal_link;

    enum step_state state;
    enum blocker blocker;
    bool opened;             /* The opening audits have been asked for. */
    uint64_t opening_ticket; /* For those audits; see audit_is_answered(). */

    enum activity activity;
    uint64_t ticket;     /* For the audit that it waits for. */
    size_t position;     /* As `stored.position`, but ahead of it between commits. */
    bool fixed;          /* A fix has run since it took the slot. */
    uint64_t fix_ticket; /* Audits up to this one began before its last fix had ended. */
    bool paused;         /* It waits between two fixes for an operator. */
    bool interrupted;    /* The agent crashed during the fix. */
    uint64_t asked_link; /* The connection that knows that we wait for this fix. */
    struct polled_step polled;
    char *output;           /* The end of its last fix's output, or NULL. */
    int64_t deadline_ms;    /* Of what it waits for. */
    int64_t retry_ms;       /* When it next asks for an audit again. */
    int64_t verdict_due_ms; /* For a check that is unknown between two fixes; or NEVER. */
    uint64_t tries;         /* How often it has asked again, for the backoff. */
};

/* The steps of one rollout in one subcloud. In rollout.lanes. */
struct lane {
    char *name; /* The subcloud's. */
    struct rollout *rollout;
    struct index steps;
    size_t busy;          /* Steps that have a slot. */
    bool half_done;       /* A step has changed its host, and waits for its next turn. */
    bool wants_slot;      /* Inactive, with a step that is ready. */
    struct deadline rest; /* The delay after its last host. */
    struct timer timer;
    struct list dirty_link;
    struct list active_link; /* Linked while it counts against the limits on subclouds. */
};

/* A rollout's record, into which the strings point. */
struct rollout_record {
    json_t *json;
    json_t *checks, *gates; /* Arrays of names; `gates` may be NULL. */
    size_t max_parallel, hosts_at_once, canary, max_failures;
    int64_t delay_ms;
    bool force; /* Fix even what is in sync. */
    enum fix_mode mode;
    bool aborted, ended;
    bool retried;       /* Automatic, and later ones try its failed steps again. */
    const char *paused; /* Why; NULL if it is not. */
    size_t forgiven;    /* Failed steps as of the last resume. */
};

struct rollout {
    char *name; /* Its id, padded with zeros so that it sorts. */
    struct rollout_record stored;
    struct task *tasks;
    size_t task_count;
    struct index lanes;

    enum rollout_state state;
    size_t counts[STEP_STATE_COUNT];
    size_t active_lanes;
    size_t auditing;         /* Steps that wait for their opening audit. */
    int64_t opening_ends_ms; /* The end of the wait for those audits; 0 once it is over. */
    struct timer timer;
    bool canary_passed;
    size_t failures_proposed; /* Steps whose failure has yet to be committed. */
    char *pause_proposed;     /* The reason for a pause that has yet to be committed, or NULL. */
    bool pause_in_flight;     /* The commit under way settles that pause. */
};

/* The rollout with this id; else NULL, with ERROR_NOT_FOUND. */
const struct rollout *rollout_find(const struct core *core, const char *id, struct error *err);

/* The rollout's id as users see it, without the padding. */
const char *rollout_id(const struct rollout *rollout);

uint64_t rollouts_next_id(const struct core *core);

/* Count the rollouts in each state. Failed ones whose steps are retried automatically are left out,
 * as those need nobody. */
void rollouts_count(const struct core *core, size_t by_state[ROLLOUT_STATE_COUNT]);

/* Whether some steps failed, and that waits for an operator. */
bool rollout_has_open_failures(const struct rollout *rollout);

/* Whether the core started the rollout (rollout/auto_fix.h). */
bool rollout_is_automatic(const struct rollout *rollout);

/* Whether the rollout is automatic, has ended, and waits for no operator. */
bool rollout_is_routine(const struct rollout *rollout);

/* Whether the check is among those that the rollout fixes. */
bool rollout_fixes(const struct rollout *rollout, const char *check);

/* Whether the rollout is neither paused nor aborted, nor about to be paused. */
bool rollout_may_fix(const struct rollout *rollout);

/* The target's step in that rollout, or NULL. */
const struct step *rollout_step(const struct rollout *rollout, const struct target *target);

/* Whether the lane counts against the limits on subclouds. */
bool lane_is_active(const struct lane *lane);

/* The fix that the step has come to; NULL once it has been through all. */
const struct task *step_task(const struct step *step);

/* Whether the step is stored as complete, failed or skipped. */
bool step_is_over(const struct step *step);

/* Whether the step has changed its target and not yet passed its gates. It keeps its slot until it
 * passes them or fails. */
bool step_is_on_trial(const struct step *step);
#endif
