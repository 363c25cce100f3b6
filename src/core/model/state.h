/* `struct core`: all that the core remembers. Only the core's own files see it; adapters ask
 * through core/fleet.h. Each part names the file that writes it, and any room may read it. */
#ifndef CORE_MODEL_STATE_H
#define CORE_MODEL_STATE_H
#include "base/rng.h"
#include "core/model/awake_clock.h"
#include "core/model/event_log.h"
#include "core/model/rollout.h"
#include "core/model/timezone.h"
#include "core/record/change.h"

enum clock_trust {
    CLOCK_TRUSTED,
    CLOCK_UNSURE,  /* Our clock has jumped or been contradicted; more agents must be heard. */
    CLOCK_DOUBTED, /* Most agents agree on another time. This raises an alarm. */
};

/* How far our wall clock is believed; see health/clock_vote.c. An offset is a wall time less our
 * monotonic time, and so stays true when our clock is set. */
struct wall_clock {
    enum clock_trust trust;
    bool confirmed;              /* Agents have agreed with it since it last jumped. */
    int64_t confirmed_offset_ms; /* What they last agreed with, or where the last run left off. */
    int64_t rival_offset_ms;     /* Unless it is trusted: the time that may be right instead. */
    uint64_t generation;         /* Rises whenever verdicts that depend on the date may change. */
    bool heard_any;              /* An agent has told the time in this run. */
    int64_t stored_confirmed_ms, stored_rival_ms; /* Wall times from the run before, or 0. */

    /* These are in awake time (awake_clock.h). */
    int64_t waits_until_ms; /* For more agents to be heard. */
    int64_t outvoted_ms;    /* Since when most agents have contradicted it; 0 if they do not. */
    int64_t counted_ms;     /* When the votes were last counted. */
    struct timer recount;
};

/* What waits to be assessed; see dirty.c and health/health.c. Alarms wait until all evidence is in,
 * so that a failure of the whole fleet is seen as one. */
struct health_queues {
    struct list dirty_evidence; /* Subclouds. */
    struct list subcloud_alarms, host_alarms, finding_alarms;

    unsigned dirty_suppressions; /* A bit for each type of alarm; see health/alarm_round.h. */
    char *last_followed;         /* The key of the last alarm to follow those; or NULL. */

    uint64_t work;        /* In visits, since the start. */
    uint64_t slice_limit; /* The run under way ends once `work` has reached this. */
};

/* Whether the controller seems cut off from its fleet; see health/isolation.c. Times are in awake
 * time. */
struct isolation {
    size_t watched;     /* Subclouds whose silence counts. */
    struct list recent; /* Subclouds that have only just fallen quiet. */
    size_t recent_count;

    bool active;                  /* The controller is taken to be isolated. */
    size_t covered, covered_peak; /* Subclouds that its alarm covers: now, and at the most. */
    int64_t began_ms, ends_ms;
};

/* The fleet-wide pace of recovery commands; see health/recovery.c. */
struct recovery {
    int64_t started_ms[RECOVERIES_PER_MINUTE_MAX]; /* The latest starts, as a ring; 0 if unused. */
    size_t oldest;
    struct timer retry;
};

/* Every rollout, and the work that is due on them; see rollout/engine.c and the files below it. */
struct rollouts {
    struct index all;      /* By name, which is oldest first. */
    struct index live;     /* Those that may still do something. */
    struct index standing; /* Those that enforce checks as they now are. */
    uint64_t least_id;     /* The lowest id for a new rollout: a restore has forgotten some. */
    size_t minimum_max;    /* No live rollout has a higher min_available. */
    uint64_t spec_version; /* Rises with each change that may alter a check, a binding or a pin. */
    struct list dirty_lanes;
    struct list active;    /* The lanes that count against the limits on subclouds. */
    bool review_due;       /* Some rollout must be reviewed. */
    bool slots_due;        /* Every live one must: pins or limits may have changed. */
    bool group_slot_freed; /* Those must that wait for room in a group. */

    /* Who is to be marked by what (dirty.h). Each is an index of listings, oldest rollout first. */
    struct index watches;      /* By check; see watch.h. */
    struct index site_watches; /* By subcloud: the lanes that go by its other hosts. */
    struct index target_waits; /* By label: the steps that wait for another to let go of it. */
    json_t *freed_targets;     /* {LABEL: true}: those that have been let go, and are waited for. */

    /* What all steps go by, as it was when they were last marked for it. */
    struct {
        bool isolated, in_grace;
        enum clock_trust trust;
        int64_t wall_offset_ms;
    } seen;

    uint64_t advances; /* How often a lane has been advanced. */
    uint64_t looks;    /* How often a step has been looked at, or a lane considered for a slot. */

    struct list proposals, proposals_in_flight; /* Steps; see rollout/proposal.h. */
    struct write write;
    bool writing;
    struct timer retry;
};

/* The search for audits to fix automatically; see draft/auto_fix.c. */
struct auto_fix {
    const struct check *check;   /* Where the plan under way has come to, or NULL. */
    struct rollout_draft *draft; /* For that check, or NULL. */
    struct timer timer;
    struct write write;
    bool writing;
    bool started;     /* The last search started a rollout, so there may be more to start. */
    bool waiting;     /* That search found a target that cannot be fixed just now. */
    int64_t retry_ms; /* When the first backoff that it met is over; or NEVER. */
};

/* The search for enforced checks that are out of sync; see draft/enforce.c. */
struct enforcement {
    bool search_due;             /* The timer fired while a search was under way. */
    bool checks_due;             /* A check or a policy has changed. */
    json_t *sets;                /* Of checks that have yet to get their rollout; or NULL. */
    struct list dirty;           /* Standing rollouts that have targets to be looked at. */
    uint64_t looks;              /* How often a target has been. */
    struct rollout_draft *draft; /* Of a new standing rollout, while it is planned. */
    struct timer timer;
    struct write write;
    bool writing;
};

enum writer_state {
    WRITER_IDLE,
    WRITER_SAVING_BACKLOG,
    WRITER_COMMITTING,
    WRITER_IN_DOUBT, /* The commit may have gone through; the revision is being read back. */
    WRITER_APPLYING,
    WRITER_SETTLING, /* Applied; the answer waits for health and alarms to follow. */
    WRITER_REFUSING, /* The commit failed, and its caller has yet to hear. */
};

/* The queue of changes, and the one in hand; see write_queue.c and apply/writer.c. */
struct writer {
    enum writer_state state;
    struct list queue;
    size_t queued;
    struct write *current;
    struct change change;
    struct batch spent; /* What is left to free of the last change. The next waits for that. */

    /* From the end of a plan until its commit; see vet_slice(). */
    struct overlay *overlay;
    struct history *history;
    size_t vetted;

    uint64_t history_revision; /* Of this run's latest change that may be in history, or 0. */
    size_t applied;            /* Records of the batch that need no more applying. */
    int64_t due_ms;            /* Of the next save of the backlog, or the next reading back. */
    bool failing;              /* The last commit failed, with `failure`. */
    struct error failure;
    int64_t failed_ms;   /* When a commit last failed. */
    int64_t distrust_ms; /* For how long after that the store is distrusted; 0 if never. */
};

/* Changed checks and groups, which every subcloud must follow, a slice of targets at a time; see
 * apply/apply.c. A deleted one stays in memory until then. */
struct sweep {
    struct list subclouds; /* Changed ones, whose own hosts follow first. */
    struct list checks, groups;
    size_t visits; /* The work of the present slice. */
    size_t next_subcloud;
    size_t next_target; /* In that subcloud: 0 for itself, then its hosts from 1. */
};

/* What the store says of the run before this one; see apply/meta.c. */
struct previous_run {
    uint64_t stopped_epoch; /* Its own, if it stopped cleanly. */
    uint64_t graced_epoch;  /* Its own, if it lasted until its agents were back. */
    int64_t alive_wall_ms;  /* When it was last known to be alive. */
    int64_t away_wall_ms;   /* Since when its agents may have been without a controller. */
    json_t *last_event;     /* Of its last change, which the event log may lack. */
    bool took_over;         /* That run was elsewhere, and did not hand over. */
};

enum core_phase { CORE_LOADING, CORE_STARTING, CORE_RUNNING, CORE_STOPPING, CORE_FREEING };

struct core {
    enum core_phase phase;
    uint64_t epoch; /* Rises with each start; agents refuse a lower one. */
    bool lapsed;    /* See core_lapse(). */
    char *lapse_reason;

    struct fleet fleet;
    struct facts_pool facts_pool;
    struct tree_cache trees; /* Of packed facts and bindings. Each run trims it. */
    struct link *links;      /* By id. */
    struct index own_alarms; /* The controller's, as opposed to any subcloud's. */
    struct event_log events;

    struct instant now;
    struct rng rng;
    struct timers timers;
    struct awake_clock awake;
    struct timers awake_timers; /* Set in awake time, so a stall does not fire them. */
    struct wall_clock wall_clock;
    struct timezone_table timezones;

    struct actions actions;
    bool delivers_alarms;   /* The adapter wants ACTION_ALARM. */
    struct index log_folds; /* See folded_log.h. */
    struct timer summary;   /* For the hourly line in the log. */

    uint64_t last_request; /* Numbers the probes of this run. */
    size_t audits_pending, audits_standing;
    int64_t audit_lag_ms; /* How long after it was due the last probe was sent. */

    size_t input_bytes_sent; /* With the probes of this run. */

    struct health_queues health;
    struct isolation isolation;
    struct recovery recovery;
    struct rollouts rollouts;
    struct auto_fix auto_fix;
    struct enforcement enforcement;

    struct writer writer;
    struct sweep sweep;
    struct backlog backlog;
    struct unsaved unsaved; /* For the record CONTROLLER_KEY. */
    struct previous_run past;
    struct write epoch_write;
    struct timer epoch_retry;
};
#endif
