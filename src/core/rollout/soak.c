#include "core/rollout/soak.h"

#include <stdlib.h>

#include "core/audit/explain.h"
#include "core/audit/schedule.h"
#include "core/model/state.h"
#include "core/rollout/gate.h"
#include "core/rollout/pin.h"
#include "core/rollout/step_end.h"
#include "core/rollout/step_lease.h"
#include "core/rollout/step_slot.h"
#include "core/rollout/step_wait.h"
#include "core/rollout/target.h"

/* A check's own interval may be longer than the whole soak. So the soak audits it this many times,
 * with pauses between these bounds. */
#define AUDITS_PER_SOAK 10
#define AUDIT_PAUSE_MIN_MS SECOND_MS
#define AUDIT_PAUSE_MAX_MS (15 * SECOND_MS)

static int64_t audit_pause_ms(const struct step *step)
{
    return min_ms(max_ms(step_soak_ms(step) / AUDITS_PER_SOAK, AUDIT_PAUSE_MIN_MS),
                  AUDIT_PAUSE_MAX_MS);
}

static void complete(struct core *core, struct step *step)
{
    enum fix_mode mode = step->lane->rollout->stored.mode;
    if (mode != FIX_MODE_WHOLE) {
        step_complete(core, step, mode == FIX_MODE_PRESTAGE ? "prestaged" : "finalized");
    } else if (step->stored.state != STEP_SOAKING) {
        step_complete(core, step, "fixed, and confirmed in sync");
    } else {
        char *detail = xasprintf("fixed, and stayed in sync for its soak of %s",
                                 duration_text(step_soak_ms(step)).text);
        step_complete(core, step, detail);
        free(detail);
    }
}

static void keep(struct core *core, struct step *step)
{
    if (!step->trial.leased) {
        complete(core, step);
        return;
    }
    step->activity = ACTIVITY_KEEPING;
    step->retry_ms = core->now.mono_ms + audit_pause_ms(step);
    lease_keep(step);
}

static void start_watching(struct core *core, struct step *step, struct deadline ends)
{
    step->activity = ACTIVITY_SOAKING;
    step->soak = (struct soak){.ends = ends, .unsure_since_ms = NEVER};
    step->ticket = 0;
    step->retry_ms = core->now.mono_ms + audit_pause_ms(step);
}

void soak_begin(struct core *core, struct step *step, const struct target *target)
{
    step->trial.before_ran = step->trial.after_due = false;
    if (step_soak_ms(step) == 0) {
        keep(core, step);
        return;
    }
    xstrset(&step->trial.pin, step_pin(step->lane->rollout, target).text);
    step_start_delay(core, step);
    start_watching(core, step, deadline_in(core, step_soak_ms(step) + 1));

    /* A date by a wrong clock would cut the soak short once that clock has been put right. */
    int64_t ends_wall_ms = wall_clock_is_trusted(core) ? step->soak.ends.wall_ms : 0;
    step_propose_state(core, step, STEP_SOAKING,
                       json_pack("{sI sI}", "soak_ends_wall_ms", (json_int_t)ends_wall_ms,
                                 "finished_wall_ms", (json_int_t)core->now.wall_ms));
}

void soak_resume(struct core *core, struct step *step)
{
    step_begin(core, step, ACTIVITY_SOAKING);
    int64_t ends_wall_ms = step->stored.soak_ends_wall_ms, length_ms = step_soak_ms(step);
    start_watching(core, step,
                   ends_wall_ms ? deadline_load(core, ends_wall_ms, length_ms)
                                : deadline_in(core, length_ms));
}

/* What the audits of a soaking step's checks and gates show. */
struct evidence {
    const struct step *step;
    const struct audit *worst; /* One that is out of sync, else one that is unknown, else NULL. */
    bool all_fresh;            /* Each has facts from after the step's ticket. */
};

static void weigh(void *context, struct audit *audit)
{
    struct evidence *evidence = context;
    const struct target *owner = audit_target(audit);
    /* A gate on a neighbour says nothing of this host while the neighbour has its own turn. */
    if (owner->host && owner->step != evidence->step && target_is_worked_on(owner)) {
        evidence->all_fresh = false;
        return;
    }
    evidence->all_fresh &= audit->facts.request > evidence->step->ticket;
    if (audit->status > (evidence->worst ? evidence->worst->status : STATUS_IN_SYNC))
        evidence->worst = audit;
}

static void audit_again(void *core, struct audit *audit)
{
    reaudit(core, audit);
}

static void audit_afresh(void *core, struct audit *audit)
{
    audit_soon(core, audit);
}

static void fail_on(struct core *core, struct step *step, const struct audit *audit)
{
    struct explanation known;
    audit_explain(audit, core->now, &known);
    const struct rollout *rollout = step->lane->rollout;
    const char *what = rollout_fixes(rollout, audit->name) ? "" : "the gate ";
    step_rewind_to_check(step, audit->name);
    if (audit->status == STATUS_OUT_OF_SYNC)
        step_fail(core, step, "%s%s went out of sync %s: %s", what, audit->name,
                  step->activity == ACTIVITY_SOAKING ? "during the soak" : "before it was kept",
                  known.reason);
    else
        step_time_out(core, step, "%s%s was unknown for %s of the soak (confirm_within): %s", what,
                      audit->name, duration_text(rollout->stored.policy.confirm_within_ms).text,
                      known.reason);
}

/* Returns when the step fails, unless every audit has a verdict by then. */
static int64_t note_doubt(const struct core *core, struct step *step, bool unsure)
{
    struct soak *soak = &step->soak;
    soak->unsure_since_ms = unsure ? min_ms(soak->unsure_since_ms, core->now.mono_ms) : NEVER;
    return unsure ? soak->unsure_since_ms + step->lane->rollout->stored.policy.confirm_within_ms
                  : NEVER;
}

static void ask_for_audits(struct core *core, struct step *step, const struct target *target)
{
    int64_t left_ms = deadline_left_ms(core, step->soak.ends);
    if (left_ms == 0 && !step->soak.closing) {
        step->soak.closing = true;
        step->ticket = core->last_request;
        step_visit_evidence(step, target, audit_afresh, core);
    } else if (core->now.mono_ms >= step->retry_ms) {
        step_visit_evidence(step, target, audit_again, core);
    } else {
        return;
    }
    step->retry_ms = core->now.mono_ms + audit_pause_ms(step);
}

void soak_advance(struct core *core, struct step *step, const struct target *target)
{
    step_free_slot(core, step);
    ask_for_audits(core, step, target);
    struct evidence evidence = {.step = step, .all_fresh = true};
    const char *missing = step_visit_evidence(step, target, weigh, &evidence);
    const struct audit *worst = evidence.worst;
    int64_t fails_ms = note_doubt(core, step, worst != NULL);
    step->deadline_ms =
        step->soak.closing
            ? fails_ms
            : min_ms(fails_ms, core->now.mono_ms + deadline_left_ms(core, step->soak.ends));

    if (worst &&
        (worst->status == STATUS_OUT_OF_SYNC || deadline_has_passed(core, target, fails_ms)))
        fail_on(core, step, worst);
    else if (missing)
        step_fail(core, step, "the gate %s no longer applies to this subcloud", missing);
    else if (!worst && step->soak.closing && evidence.all_fresh)
        keep(core, step);
}

/* `keep` may take until the end of the lease to get through. If it does because somebody has taken
 * the change back by hand, that must not pass for proof of the change. */
void keep_advance(struct core *core, struct step *step, const struct target *target)
{
    if (step->lease.news == LEASE_KEPT) {
        complete(core, step);
        return;
    }
    if (step_take_retry_turn(core, step))
        step_visit_evidence(step, target, audit_again, core);
    struct evidence evidence = {.step = step};
    step_visit_evidence(step, target, weigh, &evidence);
    if (evidence.worst && evidence.worst->status == STATUS_OUT_OF_SYNC &&
        text_equal(step_pin(step->lane->rollout, target).text, step->trial.pin)) {
        step->lease.keep_sent = false; /* So it is undone even if the agent has kept it by now. */
        fail_on(core, step, evidence.worst);
    }
}
