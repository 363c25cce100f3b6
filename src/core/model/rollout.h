/* A rollout fixes checks on many targets, at a pace. It has a lane for each subcloud, and in it
 * a step for each target. The room rollout/ works on it.
 *
 * Lanes and steps hold names and never pointers into the fleet, which may change under them. */
#ifndef CORE_MODEL_ROLLOUT_H
#define CORE_MODEL_ROLLOUT_H
#include <inttypes.h>

#include "core/model/fleet.h"
#include "core/model/listing.h"
#include "core/model/trial.h"
#include "core/record/action.h"
#include "core/record/message.h"
#include "core/spec/policy_spec.h"

/* Rollouts that have not ended. Another is refused, since each is visited whenever a host
 * comes or goes. Standing rollouts are not counted: there is at most one for each check. */
#define ROLLOUTS_LIVE_MAX 100

/* How many ended rollouts are kept: this many that failed, and as many others. Starting a rollout
 * forgets the oldest. */
#define ROLLOUTS_ENDED_MAX 100

/* The same for routine rollouts (rollout_is_routine()), which are counted apart so that they cannot
 * push out an operator's. */
#define ROLLOUTS_ROUTINE_MAX 20

/* Enforcement leaves a target alone that drifts again after this many fixes in this time. */
#define RECURRING_FIXES 3
#define RECURRING_WITHIN_MS HOUR_MS

#define FIX_OUTPUT_BYTES_MAX 4096  /* Only this much of the end of a fix's output is stored. */
#define STEP_DETAIL_BYTES_MAX 1024 /* A step's detail is stored, so a longer one is cut short. */
#define FIX_PROGRESS_BYTES_MAX 300 /* A longer report of a fix's progress is cut short. */

#define RANK_FORMAT "%016" PRIx64 /* A rank in a listing's key, where it must sort as text. */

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
    STEP_RUNNING,  /* Also while it is being undone. */
    STEP_SOAKING,
    STEP_COMPLETE,
    STEP_FAILED,
    STEP_UNDONE,
    STEP_SKIPPED,
};
#define STEP_STATE_COUNT 8
extern const char *const step_state_names[STEP_STATE_COUNT + 1];

/* What stands between a step and its next fix. The order matters: see blocker_state(). */
enum blocker {
    /* The step is skipped. */
    BLOCKER_ABORTED,
    BLOCKER_DELETED,
    BLOCKER_NOT_MANAGED,
    BLOCKER_READ_ONLY,
    BLOCKER_NO_CHECK,
    BLOCKER_NO_COPIES,
    BLOCKER_NOTHING_TO_UNDO,
    BLOCKER_IN_SYNC,
    /* The step is deferred. */
    BLOCKER_OFFLINE,
    BLOCKER_UNKNOWN,
    BLOCKER_LOCKED,
    BLOCKER_OLD_AGENT,
    BLOCKER_POLLED,
    BLOCKER_NO_GATE,
    BLOCKER_NEEDS,
    BLOCKER_RESTORED,
    BLOCKER_SPOKEN_FOR,
    BLOCKER_MIN_AVAILABLE,
    BLOCKER_DUPLICATE_IDENTITY,
    BLOCKER_ISOLATED,
    BLOCKER_CLOCK_DOUBTED,
    BLOCKER_TIMEZONE,
    BLOCKER_WINDOW,
    BLOCKER_PEER_DEFERRED,
    BLOCKER_BARRIER_STUCK,
    /* The step is pending. */
    BLOCKER_RECONNECTING,
    BLOCKER_CLOCK_UNSURE,
    BLOCKER_AUDITING,
    BLOCKER_SPEC_CHANGED,
    BLOCKER_HOST_BUSY,
    BLOCKER_OTHERS_IN_PHASES,
    BLOCKER_UNTRIED,
    BLOCKER_OTHERS_AT_WORK,
    BLOCKER_BARRIER,
    BLOCKER_NONE,
};

/* What a step that is under way is waiting for. It is not stored: a restart resumes at FIXING,
 * SOAKING or UNDOING. */
enum activity {
    ACTIVITY_IDLE,
    ACTIVITY_CHECKING,   /* The audit just before a check's fix. */
    ACTIVITY_READYING,   /* Leave to reboot, or to run the `after` hook. */
    ACTIVITY_COMMITTING, /* The record that says the fix may have been sent. */
    ACTIVITY_FIXING,     /* The agent's answer. */
    ACTIVITY_CONFIRMING, /* The audit after it. */
    ACTIVITY_GATING,     /* The audits of the gates, and of all its checks together. */
    ACTIVITY_SOAKING,
    ACTIVITY_KEEPING,         /* The agent's word that it has kept the step. */
    ACTIVITY_UNDOING,         /* A slot, or its host, for the next part of its undo. */
    ACTIVITY_UNDO_CONFIRMING, /* The audits that show the facts from before. */
    ACTIVITY_UNDO_GATING,
    ACTIVITY_LEAVING, /* The record of how it ended. */
};

/* What a step's present fix is. All are committed, sent and asked about in the same way. */
enum stage { STAGE_CHECK, STAGE_BEFORE, STAGE_REBOOT, STAGE_AFTER, STAGE_UNDO };
extern const char *const stage_names[];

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
    enum stage stage;   /* Of that fix. */
    enum reboot fix_reboot; /* What that fix calls for. */
    int64_t started_wall_ms, finished_wall_ms;
    int64_t soak_ends_wall_ms;
    int64_t rank; /* The lower, the earlier its turn; then by name. */

    /* In a standing rollout. */
    bool heals;     /* It was opened for a spec that was proven, so its failure stops no other. */
    bool drifted;   /* Its target has had that spec before, so it has nothing to prove in a soak. */
    bool recurring; /* Its target drifts so often that it is left alone. */
    size_t respecified; /* The generation in which its target last got a new spec, or 0. */
    json_t *kept_trial; /* With `drifted`: the trial that brought the spec, as stored; or NULL. */
    json_t *fixed_at;   /* The wall times at which it was last complete, or NULL. */

    const char *detail; /* How it ended. */
    const char *output; /* The end of a failed fix's output. Only admins may see it. */
};

/* For a step that fixes a polled subcloud through its API. */
struct polled_step {
    bool ordered;       /* The adapter knows that we wait for this fix. */
    bool told_of_abort; /* The adapter knows that the rollout was aborted. */
    char *progress;     /* What the fix last said of its progress, or NULL. */
};

/* What we know of the lease that a step's agent holds; see rollout/step_lease.h. */
struct step_lease {
    bool proven;          /* It was renewed after the last fix, so a new connection got through. */
    bool keep_sent;       /* The agent has been told to keep the step. */
    bool after_outage;    /* It has not been renewed since the controller was last away. */
    bool left_to_run_out; /* We cannot undo the step in time, so its agent is to. */
    int64_t deferred_ms;  /* Since when its next phase has been deferred; or 0. */
    int64_t confirmed_ms; /* The end of the last fix, or the last renewal. */
    int64_t undo_ends_ms; /* By when the agent's own undo must have ended, once it has begun. */
    int64_t ask_ms;       /* When to renew it next. */
    uint64_t asked_link;
    enum lease_news news; /* The agent's last word on it. */
    char *error;          /* With LEASE_UNDO_FAILED. */
};

struct soak {
    struct deadline ends;
    int64_t unsure_since_ms; /* Since when its target has been unknown or offline; or NEVER. */
    bool closing;            /* The last audits have been asked for, with the step's ticket. */
};

/* What one step, or one lane, is to the waves; see rollout/wave.c. */
struct place {
    bool needs_fix;
    bool is_known;     /* That is no mere guess. */
    bool tried;        /* A step has given a verdict on the change... */
    bool tried_before; /* ...in an earlier wave. */
    bool kept;         /* A step was kept in the present wave. */
    bool under_way;

    /* Of a step. */
    bool between_phases;
    bool holds, reserves; /* A place for its lane. */
    bool retried;

    bool placed_claim; /* Of a lane: it wants a slot, and has its place already. */
};

/* How many of some places are each of those. */
struct wave_tally {
    int need_fix, known, tried, tried_before, kept, under_way;
    int taken; /* Those that are tried or under way. */
    int between_phases, hold, reserve, retried, placed_claims;
};

/* What a step is to the others of its lane; see rollout/lane_rules.c. */
struct step_marks {
    bool half_done;    /* It has changed its host, and waits for its next turn. */
    bool cannot_start; /* It is untouched, and deferred for a reason of its own. */
    bool awaits_window, paused;
    bool holds_barrier, moves; /* In a rollout with phases: it is at `position`, and may go on. */
    size_t position;
};

/* How many steps of a lane have each mark. */
struct lane_counts {
    int half_done, cannot_start, await_window, paused;
    struct {
        int steps, moving;
    } * at_task; /* One for each task, and one more; or NULL. */
};

/* A subcloud's hosts, as one rollout counts them; see rollout/min_available.h. */
struct headcount {
    size_t minimum; /* The rollout's, or the higher one of another that has a host in hand. */
    size_t in_service, at_work;
};

/* What holds for all the steps of a lane; see rollout/lane_rules.h. */
struct lane_conditions {
    bool peer_deferred, lacks_gate, window_closed, zone_unknown;
    size_t rearmost, rearmost_moving; /* Positions, or SIZE_MAX. */
    struct headcount shortage;        /* {0} if the subcloud has hosts to spare. */
};

/* The work of one rollout on one target. In lane.steps.
 *
 * Four flags say what has happened to the target. `fixed`: anything has run, even a hook, since the
 * step took its slot; `stored.on_trial` carries that over a restart. `stored.touched`: the same, in
 * this slot or an earlier one. `trial.changed`: a check's own fix may have changed something. */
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

    struct trial trial;          /* As it is stored, but ahead of that between commits. */
    bool is_failure, has_lapsed; /* Whether the rollout's counts of those include it. */
    struct step_lease lease;
    struct soak soak;

    enum activity activity;
    enum stage stage;
    bool has_slot;
    bool has_used_slot;              /* It has sent a fix since it took the slot. */
    bool undo_confirmed, undo_gated; /* The parts of its undo that need no record. */
    int64_t confirm_by_ms;           /* With `undo`: the latest time for its audits and gates. */
    uint64_t ticket;                 /* For the audit that it waits for. */
    size_t position;                 /* As `stored.position`, but ahead of it between commits. */
    bool fixed;                      /* A fix or a hook has run since it took the slot. */
    uint64_t fix_ticket;  /* Audits up to this one began before its last fix had ended. */
    bool gate_was_closed; /* Since its own checks were last confirmed. */
    bool paused;          /* It waits between two fixes for an operator. */
    bool interrupted;     /* The agent crashed during the fix. */
    uint64_t asked_link;  /* The connection that knows that we wait for this fix. */
    struct polled_step polled;
    char *output;           /* The end of its last fix's output, or NULL. */
    int64_t deadline_ms;    /* Of what it waits for. */
    int64_t retry_ms;       /* When it next asks for an audit again. */
    int64_t verdict_due_ms; /* For a check that is unknown between two fixes; or NEVER. */
    int64_t declined_ms;    /* Since when its agent has started none of its fixes; or 0. */
    uint64_t tries;         /* How often it has asked again, for the backoff. */
    bool shares_target;     /* Another step may have its target in hand too. */

    /* What has it looked at; see rollout/lane.c. */
    struct timer timer;
    struct list dirty_link, neighbour_link;
    struct listing wait; /* In core.rollouts.target_waits. */

    /* As of the last look. */
    uint64_t looked_in;  /* See core.rollouts.advances. */
    struct listing turn; /* In lane.queue. */
    struct step_marks marks;
    struct place place;
    bool tries_untried;                   /* See rollout/untried.h. */
    uint64_t present_pin, present_pin_in; /* See rollout/pin.h. */
};

/* The steps of one rollout in one subcloud. In rollout.lanes. */
struct lane {
    char *name; /* The subcloud's. */
    struct rollout *rollout;
    struct index steps;
    size_t busy;          /* Steps that have a slot. */
    bool wants_slot;      /* Inactive, with a step that is ready. */
    bool may_start;       /* No pause holds that step back. */
    bool wants_undo;      /* A step waits for a slot to be undone in. */
    bool has_place;       /* In the present wave, since it was given its slot. */
    int64_t rank;         /* See lane_rank(); -1 if that must be worked out again. */
    struct deadline rest; /* The delay after its last host. */
    struct timer timer;
    struct list dirty_link;
    struct list active_link; /* Linked while it counts against the limits on subclouds. */

    struct list dirty_steps;
    struct list neighbourly; /* The steps that go by what happens on other targets. */
    struct listing watch;    /* In core.rollouts.site_watches. */
    struct listing claim;    /* In rollout.claims or rollout.parked. */
    struct index queue;      /* The steps that wait for their turn, in order. */
    struct lane_counts counts;
    struct lane_conditions conditions;
    struct wave_tally places; /* Of its steps. */
    struct place place;
};

/* A rollout's record, into which the strings point. */
struct rollout_record {
    json_t *json;
    json_t *checks; /* An array of names, in the order in which they are fixed. */
    struct policy policy;
    size_t canary;           /* If not 0, the size of the only wave before the last. */
    int64_t hook_timeout_ms; /* For a hook or a reboot: the longest fix_timeout of its checks. */
    bool force;              /* Fix even what is in sync. */
    enum fix_mode mode;
    bool by_policy; /* It has a policy, or uses a key that came with policies. */
    bool automatic; /* The core has started it. */
    bool aborted, ended;
    bool retried;       /* Automatic, and later ones try its failed steps again. */
    const char *paused; /* Why; NULL if it is not. */
    size_t forgiven;    /* Failed steps as of the last resume. */
    size_t dismissed;   /* Failed steps as of the last abort. */
    size_t drained;     /* Those that a superseding left undismissed; see draft/succession.h. */
    size_t generation;  /* Rises when it accepts a new spec, which starts the waves again. */

    const char *undoes;    /* The name of the rollout that this one undoes, or NULL. */
    const char *undone_by; /* The other way round. */
    bool ignores_windows;  /* An undo that cannot wait for them. */

    /* A standing rollout enforces its checks; see draft/enforce.h. */
    bool enforces;
    bool superseded;  /* Its checks have changed, so it stands no longer. */
    bool proven;      /* Its spec needs no more waves. */
    bool still_heals; /* Failures have paused it, which stops no step that heals. */
    bool overrules;   /* It was retried, so failures in those that it superseded no longer count. */
    const char *heeds; /* Rollouts of operators from this name on can hold it back. Or NULL: all. */
};

/* A rollout's interest in one check; see watch.h. */
struct watch {
    struct listing listing; /* In core.rollouts.watches. */
    struct rollout *rollout;
    bool is_gate;
};

/* The targets that enforcement has yet to look at for a standing rollout; see draft/enforce.c. */
struct enforce_marks {
    struct list link; /* In core.enforcement.dirty. */
    json_t *targets;  /* {"SUBCLOUD/TARGET KEY": true}, or NULL. */
    char *rest_after; /* Unless NULL, also all of the subclouds whose names sort after this. */
};

struct rollout {
    char *name; /* Its id, padded with zeros so that it sorts. */
    struct rollout_record stored;
    struct task *tasks;
    size_t task_count;
    json_t *check_set; /* {CHECK: true}, of the tasks. */
    struct index lanes;
    struct watch *watches;
    size_t watch_count;
    struct enforce_marks enforce;

    bool is_live; /* In core.rollouts.live. */
    bool review_due;
    uint64_t pins_seen_in;    /* The spec_version for which `pins_changed` is valid; or 0. */
    bool pins_changed;        /* One of its checks or gates is no longer as it was pinned. */
    struct index claims;      /* The lanes that want a slot, in order; see rollout/slots.c. */
    struct index parked;      /* Those whose group had no room, by group. */
    bool awaits_group;        /* A lane may get a slot once another rollout gives one up. */
    struct wave_tally places; /* Of its lanes. */
    size_t tallied_wave;      /* The wave in which those were counted. */

    enum rollout_state state;
    size_t counts[STEP_STATE_COUNT];
    size_t failures;  /* Steps that have failed, whether undone or not, and stored or not. */
    size_t lapses;    /* Steps that were undone because the controller was away. */
    size_t mended;    /* While a commit is planned: dismissed failures that it takes back. */
    size_t under_way; /* Steps that are not idle. */
    size_t active_lanes;
    size_t auditing;         /* Steps that wait for their opening audit. */
    int64_t opening_ends_ms; /* The end of the wait for those audits; 0 once it is over. */
    struct timer timer;
    size_t wave;           /* The present one, from 0. */
    bool in_last_wave;     /* So no wave limits it any more. */
    json_t *untried;       /* {CHECK: {SUBCLOUD: true}}, or NULL; see rollout/untried.h. */
    bool untried_is_known; /* Nothing that bears on those has happened since they were listed. */
    size_t untried_limit;  /* How many may try each of those at once. */
    bool held;             /* Standing, and held back by an operator's rollout of the same spec. */
    char *pause_proposed;  /* The reason for a pause that has yet to be committed, or NULL. */
    bool pause_in_flight;  /* The commit under way settles that pause. */
};

/* The rollout with this id; else NULL, with ERROR_NOT_FOUND. */
const struct rollout *rollout_find(const struct core *core, const char *id, struct error *err);

/* The rollout's id as users see it, without the padding. */
const char *rollout_id(const struct rollout *rollout);

uint64_t rollouts_next_id(const struct core *core);
struct phrase rollouts_next_name(const struct core *core); /* That id, padded. */

/* Count the rollouts in each state. Failed ones whose steps are retried automatically are left out,
 * as those need nobody. */
void rollouts_count(const struct core *core, size_t by_state[ROLLOUT_STATE_COUNT]);

/* The standing rollout that enforces the check, or NULL. */
const struct rollout *check_standing_rollout(const struct core *core, const struct check *check);

/* The same, even if the check is gone or no longer enforced. */
struct rollout *rollouts_find_standing(const struct core *core, const char *check);

/* Whether the steps of `rollout` go by those of `other`: one undoes the other, or the first is
 * standing and yields to the second. */
bool rollout_heeds(const struct rollout *rollout, const struct rollout *other);

/* What it costs to look at one of its steps, in looks at a step of one task. */
size_t rollout_step_cost(const struct rollout *rollout);

/* Whether some steps failed or lapsed, and that waits for an operator. */
bool rollout_has_open_failures(const struct rollout *rollout);

/* Mark a copy of the rollout's record as aborted. That dismisses the failures so far. */
void rollout_put_abort(json_t *record, const struct rollout *rollout);

/* Whether the core started the rollout (draft/auto_fix.h, draft/enforce.h). */
bool rollout_is_automatic(const struct rollout *rollout);

/* Whether the rollout enforces its checks as they now are, even if it is paused or aborted. */
bool rollout_is_standing(const struct rollout *rollout);

/* Whether the rollout has come to its end. Its state shows that one commit before its record does,
 * so what users see must go by this and not by `stored.ended`. */
bool rollout_has_ended(const struct rollout *rollout);

/* Whether the rollout is automatic, has ended, and waits for no operator. */
bool rollout_is_routine(const struct rollout *rollout);

/* Whether the check is among those that the rollout fixes. */
bool rollout_fixes(const struct rollout *rollout, const char *check);

/* Whether the rollout is neither paused, held nor aborted, nor about to be paused. */
bool rollout_may_fix(const struct rollout *rollout);

/* Whether a step of the rollout that has begun must be seen through, even in a pause: it may have a
 * lease, or have taken its host out of service, or have yet to soak. */
bool rollout_sees_steps_through(const struct rollout *rollout);

/* Whether one of its checks has several phases. */
bool rollout_has_phases(const struct rollout *rollout);

/* Whether it has waves or canaries before the last wave. */
bool rollout_has_waves(const struct rollout *rollout);

/* Whether its waves count hosts, as it has only one subcloud. */
bool waves_count_hosts(const struct rollout *rollout);

/* How many of its steps are pending, deferred, running or soaking. */
size_t rollout_count_unfinished(const struct rollout *rollout);
bool rollout_has_work_left(const struct rollout *rollout);

/* How many of its steps may fail. */
size_t rollout_failure_budget(const struct rollout *rollout);

/* The target's step in that rollout, or NULL. */
const struct step *rollout_step(const struct rollout *rollout, const struct target *target);

/* The step of that rollout which has the same target as `step`, or NULL. */
struct step *rollout_step_like(const struct rollout *rollout, const struct step *step);

/* In a rollout that undoes another: the other's step on the same target, or NULL. */
struct step *step_undo_source(const struct core *core, const struct step *step);

/* Whether the target has the change: from the present trial, or from an earlier one of a standing
 * rollout. */
bool step_left_change(const struct step *step);

/* Whether a hook may have left the step's host out of service. */
bool step_left_drained(const struct step *step);

/* Why `rollout undo` cannot put back what the step has changed, or NULL. */
const char *step_why_no_undo(const struct step *step);

void enforce_marks_add(struct enforce_marks *marks, const char *subcloud, const char *target);
void enforce_marks_clear(struct enforce_marks *marks);

/* Whether the lane counts against the limits on subclouds. */
bool lane_is_active(const struct lane *lane);

/* Whether a step has changed its host, and waits for its next turn. */
bool lane_is_half_done(const struct lane *lane);

/* Whether the lane wants a slot for a step that no pause holds back. */
bool lane_claims_slot(const struct lane *lane);

/* Whether the step is idle and not over, and no record of it is being committed. */
bool step_is_waiting(const struct step *step);

/* Whether the step is over, and owes nothing more. */
bool step_is_at_rest(const struct step *step);

/* The fix that the step has come to; NULL once it has been through all. */
const struct task *step_task(const struct step *step);

/* Whether the step is stored as complete, failed, undone or skipped. */
bool step_is_over(const struct step *step);

/* Whether the step has changed its target and not yet passed its gates. It keeps its slot until it
 * passes them or fails. */
bool step_is_on_trial(const struct step *step);

/* Whether the step puts its target back as it was: its own trial has ended, or its rollout undoes
 * another. */
bool step_is_undoing(const struct step *step);

/* Whether the step heals a target under a spec that is proven. */
bool step_heals(const struct step *step);

/* How long the step soaks; 0 if it does not. */
int64_t step_soak_ms(const struct step *step);

/* Whether no pause or abort keeps the step from starting. */
bool step_may_start(const struct step *step);

/* The same for a step that has a slot, and its next fix. */
bool step_may_go_on(const struct step *step);

/* Whether the step is under way, or holds a lease between two phases. */
bool step_has_target_in_hand(const struct step *step);

/* Have a retry of the step take up at this check, if it is one of the rollout's. */
void step_rewind_to_check(struct step *step, const char *check);

/* Whether a step has a slot on the target, and so may have taken it down. */
bool target_is_worked_on(const struct target *target);
#endif
