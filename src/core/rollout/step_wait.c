#include "core/rollout/step_wait.h"

#include "core/audit/schedule.h"
#include "core/health/heartbeat.h"
#include "core/model/state.h"
#include "core/rollout/fix.h"

void step_retry_after(const struct core *core, struct step *step, int64_t wait_ms)
{
    step->tries = 0;
    step->retry_ms = core->now.mono_ms + wait_ms;
}

bool step_take_retry_turn(const struct core *core, struct step *step)
{
    if (core->now.mono_ms < step->retry_ms)
        return false;
    step->retry_ms =
        core->now.mono_ms + backoff_ms(REAUDIT_FIRST_MS, REAUDIT_MAX_MS, ++step->tries + 1);
    return true;
}

void reaudit(struct core *core, struct audit *audit)
{
    if (audit && !audit->pending.request)
        audit_soon(core, audit);
}

void step_await_audit(struct core *core, struct step *step, struct audit *audit,
                      enum activity activity)
{
    step->activity = activity;
    step->ticket = core->last_request;
    /* A probe that is out already must end before ours is sent. */
    int64_t queued_ms = audit->pending.request ? audit->check->spec.timeout_ms : 0;
    step->deadline_ms = max_ms(step->deadline_ms, step_answer_due_ms(core, audit) + queued_ms);
    step->verdict_due_ms = NEVER;
    step_retry_after(core, step, REAUDIT_MAX_MS);
    if (activity == ACTIVITY_CHECKING)
        audit_soon(core, audit);
    else
        audit_require_fresh(core, audit);
}

bool deadline_has_passed(const struct core *core, const struct target *target, int64_t deadline_ms)
{
    return core->now.mono_ms >= deadline_ms &&
           !(target->host && health_awaits_host(core, target->host));
}

int64_t step_confirm_deadline_ms(const struct step *step)
{
    return min_ms(step->deadline_ms, step->confirm_by_ms);
}

const char *step_confirm_setting(const struct step *step)
{
    return step->confirm_by_ms < step->deadline_ms ? "confirm_within" : "fix_timeout";
}
