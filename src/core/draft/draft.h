/* Planning a new rollout: which targets it has, and the records that start it. */
#ifndef CORE_DRAFT_DRAFT_H
#define CORE_DRAFT_DRAFT_H
#include "core/model/rollout.h"
#include "core/record/change.h"

/* Whether a target is to be part of the rollout. */
typedef bool target_filter(const struct core *core, const struct target *target, void *context);

/* A rollout that is being planned, a slice of the fleet at a time. Its steps have the blockers
 * that they would meet now. */
struct rollout_draft {
    struct rollout *rollout;
    struct selector *selector;
    target_filter *filter; /* Unless NULL, it narrows the targets further. */
    void *context;
    size_t next_subcloud;
    size_t next_target; /* In that subcloud: 0 for itself, then its hosts from 1. */
    bool nothing_to_do; /* It asked for all checks, and none is out of sync. Do not start it. */
    bool any_fixable;   /* Some target so far may be fixed, or is in sync. */
};

/* Begin a draft; NULL if the request is refused. request.h has the keys of `written`. */
struct rollout_draft *rollout_draft_new(const struct core *core, json_t *written,
                                        target_filter *filter, void *context, struct error *err);

/* The same for `muster rollout start`, which the default policy serves. */
struct rollout_draft *rollout_draft_for_operator(const struct core *core, json_t *written,
                                                 struct error *err);

/* The same for a standing rollout (enforce.h), which may have no step at all. */
struct rollout_draft *rollout_draft_standing(const struct core *core, json_t *written,
                                             struct error *err);

/* The same for a rollout that undoes the one with this id (undo_draft.h). */
struct rollout_draft *rollout_draft_undo(const struct core *core, const char *id, json_t *written,
                                         struct error *err);

/* Add the steps of a slice of the fleet. Call it from one write's plan until it no longer returns
 * PLAN_UNFINISHED. */
int rollout_draft_advance(const struct core *core, struct rollout_draft *draft, struct error *err);
void rollout_draft_free(struct rollout_draft *draft); /* Accepts NULL. */

/* A plan (core/plan.h) that starts the rollout of a finished draft. */
int plan_rollout_from_draft(const struct core *core, const struct rollout *rollout,
                            const char *user, struct change *change, struct error *err);

/* Describe a change that has "started", "paused"... the rollout. */
void rollout_describe_change(struct change *change, const struct rollout *rollout,
                             const char *verb);
#endif
