/* Which release USM should deploy next. Pure.
 *
 * USM's patches form one line, and a deployment moves the subcloud to a point on it: down, which
 * removes all above, or up, which adds that patch and those that it requires. So one plan may take
 * several deployments. */
#ifndef STARLINGX_SERVICES_USM_GOAL_H
#define STARLINGX_SERVICES_USM_GOAL_H
#include "base/json.h"

/* Each returns the row to deploy, borrowed from `rows`, or NULL with `err` set. `plan` is that of
 * patch_fix_plan(). */

/* The goal of the deployment that is open, if finishing it serves the plan. */
json_t *usm_goal_to_resume(json_t *rows, json_t *plan, struct error *err);

/* With none open. The plan changes hosts, and each patch to install has a row. */
json_t *usm_goal_to_start(json_t *rows, json_t *plan, struct error *err);
#endif
