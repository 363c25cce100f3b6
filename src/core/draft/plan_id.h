/* The id of a dry run's plan. An operator who has read the plan gives its id back to start just
 * that. Nothing is stored: the id holds hashes of the checks and of the policy, and how many
 * targets needed fixing. */
#ifndef CORE_DRAFT_PLAN_ID_H
#define CORE_DRAFT_PLAN_ID_H
#include "core/model/rollout.h"

struct phrase plan_id(const struct core *core, const struct rollout *draft);

/* Fail, with the cause, if the draft is not covered by the plan with this id. */
int plan_id_verify(const struct core *core, const struct rollout *draft, const char *id,
                   struct error *err);
#endif
