/* Rule 4: only real work costs time. A rollout audits its targets, then slides a window over those
 * that need a fix, advanced by events. It has a lane for each subcloud and a step for each host.
 *
 *   rollout/ID   rollout/ID/SUBCLOUD/HOST
 *
 * Lanes and steps hold names and never pointers into the fleet, which may change under them.
 * Adapters may read all of this, as they may the fleet. */
#ifndef CORE_ROLLOUT_H
#define CORE_ROLLOUT_H
#include "core/fleet.h"
#include "core/wall_clock.h"
#include "core/writer.h"

#define ROLLOUT_KEY "rollout/%s"
#define STEP_KEY ROLLOUT_KEY "/%s/%s"
#define ROLLOUTS_LIVE_MAX 100
#define ROLLOUTS_ENDED_MAX 100    /* Failed ones, and others. A start forgets the oldest. */
#define ROLLOUTS_ROUTINE_MAX 20   /* The same for routine ones, which are counted apart. */
#define ROLLOUT_LIMIT_MAX 1000000 /* Of each count in a request. It stands for no limit. */
#define FIX_OUTPUT_BYTES_MAX 4096
#define FIX_NEWS_BYTES_MAX 300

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

/* What stands between a step and its next fix. */
enum hindrance {
    /* It is skipped. */
    HINDRANCE_ABORTED,
    HINDRANCE_DELETED,
    HINDRANCE_NOT_MANAGED,
    HINDRANCE_READ_ONLY,
    HINDRANCE_NO_CHECK,
    HINDRANCE_IN_SYNC,
    /* It is deferred. */
    HINDRANCE_OFFLINE,
    HINDRANCE_UNKNOWN,
    HINDRANCE_LOCKED,
    HINDRANCE_CONTESTED,
    HINDRANCE_ISOLATED,
    HINDRANCE_CLOCK_DOUBTED,
    HINDRANCE_TIMEZONE,
    HINDRANCE_WINDOW,
    HINDRANCE_BARRIER_STUCK,
    /* It is pending. */
    HINDRANCE_RECONNECTING,
    HINDRANCE_CLOCK_UNSURE,
    HINDRANCE_AUDITING,
    HINDRANCE_SPEC_CHANGED,
    HINDRANCE_HOST_BUSY,
    HINDRANCE_BARRIER,
    HINDRANCE_NONE,
};

/* What a step that holds a slot is waiting for. Not stored: a restart resumes at FIXING. */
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
    size_t position;       /* In the tasks. */
    bool touched;          /* A fix has run on it. */
    bool on_trial;      /* While running: an earlier fix has run since it last passed its gates. */
    bool at_gate;       /* It failed at a gate, with the tasks before `position` done. */
    const char *pin;    /* Of the specs as they were expanded for this host. */
    const char *fix_id; /* While running. */
    int64_t fix_ms;     /* While running: how long that fix may take, margin included. */
    int64_t started_wall_ms, finished_wall_ms;
    const char *detail; /* How it ended. */
    const char *output; /* The end of a failed fix's output. Not for readers. */
};

struct step {
    char *name;   /* The host's. */
    char *target; /* "SUBCLOUD/HOST", or "SUBCLOUD" for a polled one. */
    struct lane *lane;
    struct step_record stored;
    json_t *proposed; /* Its next record. Until that is committed the step stands still. */
    struct list proposal_link;

    enum step_state state;
    enum hindrance hindrance;
    bool opened; /* The opening audits have been asked for. */
    uint64_t opening_ticket;

    enum activity activity;
    uint64_t ticket; /* For the audit that it waits for. */
    size_t position;
    bool fixed;          /* A fix has run since it took the slot. */
    uint64_t fix_ticket; /* Audits up to this one began before its last fix had ended. */
    bool paused;         /* It waits between two fixes for an operator. */
    bool interrupted;    /* The agent crashed during the fix. */
    uint64_t asked_link; /* The connection that knows that we wait for this fix. */
    bool told_of_abort;  /* The same for a polled subcloud, whose fix can be called off. */
    char *news;          /* What such a fix last said of its progress, or NULL. */
    char *output;
    int64_t deadline_ms, retry_ms;
    int64_t verdict_due_ms; /* For a check that is unknown between two fixes; or NEVER. */
    uint64_t tries;
};

struct lane {
    char *name; /* The subcloud's. */
    struct rollout *rollout;
    struct index steps;
    size_t busy;          /* Steps that hold a slot. */
    bool half_done;       /* A step has changed its host, and waits for its next turn. */
    bool wants_slot;      /* Inactive, with a step that is ready. */
    struct deadline rest; /* The delay after its last host. */
    struct timer timer;
    struct list stirred_link;
    struct list active_link; /* Linked while it counts against the limits on subclouds. */
};

/* A rollout's record, into which the strings point. */
struct rollout_record {
    json_t *json;
    json_t *checks, *gates; /* Arrays of names; `gates` may be NULL. */
    size_t max_parallel, hosts_at_once, canary, max_failures;
    int64_t delay_ms;
    bool force;
    bool prestage, finalize; /* At most one: do only that part, and expect no verdict. */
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
    int64_t opening_ends_ms; /* 0 once it has. */
    struct timer timer;
    bool canary_passed;
    size_t failures_proposed;
    char *pause_proposed;
    bool pause_in_flight;
};

struct rollouts {
    struct index all;  /* By name, which is oldest first. */
    struct index live; /* Those that may still do something. */
    uint64_t least_id; /* For a new one: a restore has forgotten some below it. */
    struct list stirred, active;
    bool review_due;    /* Of the rollouts' states. */
    bool admission_due; /* A slot has come free, or a lane has come to want one. */

    struct list proposals, proposals_in_flight;
    struct write write;
    bool writing;
    struct timer retry;

    /* The adapter's table of timezones: sets how far the zone is ahead of UTC at that time, or
     * returns false for an unknown one. If NULL, none is known. */
    bool (*zone_offset)(void *context, const char *zone, int64_t wall_ms, int64_t *offset_ms);
    void *zone_context;
};

/* Leaves out failed ones whose steps are retried, as those need nobody. */
void rollouts_count(const struct rollouts *rollouts, size_t by_state[ROLLOUT_STATE_COUNT]);

/* NULL with ERROR_NOT_FOUND. */
struct rollout *rollout_find(const struct core *core, const char *id, struct error *err);
const char *rollout_id(const struct rollout *rollout);

/* Some steps failed, and that waits for an operator. */
bool rollout_has_open_failures(const struct rollout *rollout);

/* Started by the core (renewal.h); and routine if it has also ended and waits for no operator. */
bool rollout_is_automatic(const struct rollout *rollout);
bool rollout_is_routine(const struct rollout *rollout);

/* {id, state, waiting_for (a sentence; null once it has ended), only_deferred, total,
 *  counts: {STATE: N}, user, created_at, ended_at, checks, select, gates, max_parallel,
 *  hosts_at_once, delay, canary, max_failures, force, prestage, finalize, site_options,
 *  site_options_by_subcloud} */
json_t *rollout_json(const struct core *core, const struct rollout *rollout);

/* {target ("SUBCLOUD/HOST"), subcloud, host, state, detail, check, started_at, finished_at}, and
 * with `for_admin` also `output`. */
json_t *step_json(const struct core *core, const struct step *step, bool for_admin);

/* Whether it was skipped for no other reason than that it was in sync. */
bool step_was_needless(const struct step *step);

/* The answer to an ACTION_FIX or ACTION_ASK_FIX that had no link. */
struct fix_result;
void rollouts_site_result(struct core *core, const char *subcloud, const struct fix_result *result,
                          struct instant now);

/* How far that fix has come. It is only shown, and never stored. */
void rollouts_site_news(struct core *core, const char *subcloud, const char *fix_id,
                        const char *news);

/* The host's step in that rollout, or NULL. */
struct step *rollout_step(const struct rollout *rollout, const char *subcloud, const char *host);

/* The step of any rollout that holds the host now, or NULL. */
struct step *rollouts_holder(const struct core *core, const char *subcloud, const char *host);

/* The audit that this fix is for, if the host is running it; else NULL. What an agent fetches for
 * a fix must be named in that audit's binding. */
const struct audit *rollouts_fix_subject(const struct core *core, const struct host *host,
                                         const char *fix_id);

typedef bool host_filter(const struct core *core, const struct host *host, void *context);

/* A rollout that is being planned, a slice of the fleet at a time. Its steps have the hindrances
 * that they would meet now. */
struct rollout_draft {
    struct rollout *rollout;
    struct selector *selector;
    host_filter *filter; /* Unless NULL, it narrows the hosts further. */
    void *context;
    size_t next_subcloud;
    bool any_fixable;
};

/* `written` has `checks` and optionally select, gates, max_parallel, hosts_at_once, delay, canary,
 * max_failures, force, prestage, finalize, and the keys of site_options.h. */
struct rollout_draft *rollout_draft_new(const struct core *core, json_t *written,
                                        host_filter *filter, void *context, struct error *err);

/* Call it from one write's plan until it no longer returns PLAN_UNFINISHED. */
int rollout_draft_advance(const struct core *core, struct rollout_draft *draft, struct error *err);
void rollout_draft_free(struct rollout_draft *draft); /* Accepts NULL. */

/* Plans; see plan.h. This one starts the rollout of a finished draft. */
int plan_rollout_from_draft(const struct core *core, const struct rollout *rollout,
                            const char *user, struct change *change, struct error *err);

/* Draft it in one piece, and start it. The caller frees *id. */
int plan_rollout_start(const struct core *core, json_t *written, const char *user,
                       struct change *change, char **id, struct error *err);

/* The same, on no subclouds but those whose names are keys of `subclouds`. */
int plan_rollout_start_among(const struct core *core, json_t *written, json_t *subclouds,
                             const char *user, struct change *change, char **id, struct error *err);

/* What the rollout of a finished draft would do, going by stored facts:
 *   {total, counts: {pending, deferred, skipped}, subclouds (with a pending step),
 *    least_time (a duration: the delays alone), notes: [sentences],
 *    steps: [{target, state, detail}], in order and at most ROLLOUT_PREVIEW_STEPS_MAX} */
#define ROLLOUT_PREVIEW_STEPS_MAX 1000
json_t *rollout_preview(const struct core *core, const struct rollout *rollout);

/* "pause", "resume", "abort" or "retry". Resuming and retrying accept the checks as they now are,
 * and the failures so far. Aborting one that has failed clears its alarm. */
int plan_rollout_steer(const struct core *core, const char *id, const char *word, const char *user,
                       struct change *change, struct error *err);
#endif
