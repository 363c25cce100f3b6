/* A change is on trial until it is proven. A trial is what a step has done to its target so far,
 * and so what it still owes: a reboot, its `after` hook, a `keep` or an undo. It is stored in the
 * step's record. */
#ifndef CORE_MODEL_TRIAL_H
#define CORE_MODEL_TRIAL_H
#include "core/spec/check_spec.h"

/* Why a trial has ended without the change being kept. */
enum trial_end {
    TRIAL_GOES_ON,
    TRIAL_FAILED,
    TRIAL_LAPSED,     /* The controller was away, which says nothing against the change. */
    TRIAL_CALLED_OFF, /* By an operator, or by a change of the spec. */
};

/* {0} is no trial. */
struct trial {
    char *id;          /* By which the agent knows the saved copies and the lease; or NULL. */
    size_t wave;       /* From 0. */
    size_t generation; /* The rollout's, when the step started. */
    char *pin;         /* The step's, when its first fix was committed. */

    json_t *fixed_checks;             /* The names of the checks whose fixes have run, or NULL. */
    bool changed;                     /* A check's fix has run. */
    bool before_ran;                  /* The `before` hook has been started, and `after` has not. */
    bool after_due;                   /* A hook, fix or undo has run since `after` last did. */
    bool after_failed;                /* So the host may still be out of service. */
    enum reboot reboot_due, rebooted; /* An undo reboots if the step has. */

    bool leased;      /* The agent undoes the step by itself unless it hears from us. */
    char *unsaved;    /* Why the step cannot be undone, or NULL. */
    int64_t undo_ms;  /* How long an undo may take: as long as the fixes might. */
    json_t *baseline; /* What the target was like before; see rollout/baseline.h. */

    enum trial_end end;
    char *why;     /* With `end`: a sentence. */
    bool forgiven; /* An operator has resumed the rollout since the trial failed. */
    bool undo_due;
    bool undone;
    bool undo_declined; /* `rollout undo` has left a host that was kept just as it was. */
    bool undo_failed;   /* Something went wrong in putting the target back. */
};

/* The trial as it is stored; NULL if there is none. */
json_t *trial_encode(const struct trial *trial);

/* Replace the trial with the one in a step's record. */
void trial_decode(struct trial *trial, json_t *step_record);

void trial_fini(struct trial *trial); /* Leaves {0}. */

/* Ready an ended trial for another try. What is left on the target stays noted; so do the saved
 * copies with `keeps_copies`, which must be false if the agent has tried to undo them. */
void trial_reopen(struct trial *trial, bool keeps_copies);

void trial_note_fix(struct trial *trial, const char *check); /* Add it to `fixed_checks`. */

/* Whether the target has the step's change, or part of it. */
bool trial_left_change(const struct trial *trial);
#endif
