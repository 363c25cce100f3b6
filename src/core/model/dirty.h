/* Marks that say what must be looked at again. This is how a lower room gets work done by a
 * higher one without calling it: core_run() drains the marks. Marking twice costs no more than
 * marking once. */
#ifndef CORE_MODEL_DIRTY_H
#define CORE_MODEL_DIRTY_H
#include "core/model/fleet.h"
#include "core/model/rollout.h"

/* The search for automatic fixes waits this long, so that targets that fall due together share a
 * rollout. */
#define AUTO_FIX_GATHER_MS 250

/* For health/health.c: assess a subcloud with all its hosts, or just one host, and work out their
 * alarms. For those of a check, see audit/findings.h. */
void mark_health_dirty(struct core *core, struct subcloud *subcloud);
void mark_host_dirty(struct core *core, struct host *host);
void mark_all_health_dirty(struct core *core);

/* Assess the subcloud alone, or one host's pulses. Alarms follow only if their state changes. */
void mark_evidence_dirty(struct core *core, struct subcloud *subcloud);
void mark_pulses_dirty(struct core *core, struct host *host);

/* Work out the alarms of a target or a finding, and assess nothing. */
void mark_alarms_dirty(struct core *core, const struct target *target);
void mark_finding_dirty(struct core *core, struct finding *finding);

/* For rollout/engine.c: look at one step; or advance a lane, and look at none of its steps, or at
 * all that are not at rest. */
void mark_step_dirty(struct core *core, struct step *step);
void mark_lane_dirty(struct core *core, struct lane *lane);
void mark_lane_steps_dirty(struct core *core, struct lane *lane);
void mark_rollout_steps_dirty(struct core *core, const struct rollout *rollout);

/* Work out the rollout's state again, and grant its slots. */
void mark_review_due(struct core *core, struct rollout *rollout);

/* Mark the steps that a change can concern: of one audit, of one target as a whole, or of all the
 * targets of a subcloud. The last two cost a search in every live rollout. */
void mark_audit_dirty(struct core *core, const struct audit *audit);
void mark_target_dirty(struct core *core, const struct target *target);
void mark_lanes_dirty(struct core *core, const char *subcloud);

/* The step has let its host back into service, or may have left it out of service. */
void mark_neighbours_dirty(struct core *core, const struct step *step);

/* The step has begun or ended, and those of other rollouts may go by it; see rollout_heeds(). */
void mark_heeding_steps_dirty(struct core *core, const struct step *step);

/* For draft/auto_fix.c: look for audits to fix, no later than `within_ms` from now. */
void mark_auto_fix_dirty(struct core *core, int64_t within_ms);

/* For draft/enforce.c: look at one check on one target; at the target of one step, if that is a
 * standing rollout's; or at all the targets of a standing rollout. */
void mark_enforcement_dirty(struct core *core, const struct target *target, const char *check);
void mark_enforced_step_dirty(struct core *core, const struct step *step);
void mark_standing_dirty(struct core *core, struct rollout *standing);

/* Work out again which checks are enforced, and how. */
void mark_enforced_checks_dirty(struct core *core);

/* The target is about to go. This marks its steps for both the engine and enforcement. */
void mark_target_deleted(struct core *core, const struct target *target);

/* Look at what is marked now, without waiting for more to gather. */
void hasten_enforcement(struct core *core);

/* A step is complete, and may have mended what a superseded rollout left (draft/succession.h). */
void mark_succession_dirty(struct core *core);
#endif
