/* A wave proves only the fixes that it has run. In a rollout of several checks, the first wave may
 * not need them all. A check that no kept host has had fixed is UNTRIED: in any later wave, it goes
 * to no more subclouds at once than the first wave had, and its failure pauses the rollout. */
#ifndef CORE_ROLLOUT_UNTRIED_H
#define CORE_ROLLOUT_UNTRIED_H
#include "core/model/rollout.h"

/* The step has been looked at. If it bears on an untried check, the next review has work to do. */
void untried_notice(const struct core *core, struct step *step);

/* Work out afresh which checks are untried, and who is trying them. */
void untried_review(struct core *core, struct rollout *rollout);

/* An untried check that the step needs, and that enough others are trying; or NULL. */
const char *untried_obstacle(const struct core *core, const struct step *step);

/* The step has started, so it counts as trying whichever untried checks it needs. */
void untried_note_start(const struct core *core, struct step *step);

/* Whether the step has run the fix of an untried check. */
bool step_has_tried_untried(const struct step *step);
#endif
