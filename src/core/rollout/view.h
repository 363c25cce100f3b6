/* A rollout and its steps as JSON, for the API. */
#ifndef CORE_ROLLOUT_VIEW_H
#define CORE_ROLLOUT_VIEW_H
#include "core/model/rollout.h"

/* {id, state, waiting_for (a sentence; null once it has ended), only_deferred, total,
 *  counts: {STATE: N}, user, created_at, ended_at, checks, select, gates, max_parallel,
 *  hosts_at_once, delay, canary, max_failures, force, prestage, finalize, site_options,
 *  site_options_by_subcloud, policy, waves, wave (from 1), first, soak, undo, confirm_within,
 *  min_available, enforces, undoes, undone_by, undoing, failures, drained (three counts of steps)}
 */
json_t *rollout_json(const struct core *core, const struct rollout *rollout);

/* {target ("SUBCLOUD/HOST"), subcloud, host, state, detail, check, started_at, finished_at, wave,
 * can_undo}, and
 * with `for_admin` also `output`. */
json_t *step_json(const struct core *core, const struct step *step, bool for_admin);

/* Whether the step was skipped only because its target was in sync. */
bool step_was_needless(const struct step *step);
#endif
