#include "core/rollout/step_detail.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/audit/explain.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/gate.h"
#include "core/rollout/pin.h"
#include "core/rollout/slots.h"
#include "core/rollout/target.h"

static const char *const plain_blockers[BLOCKER_NONE + 1] = {
    [BLOCKER_DELETED] = "the host was deleted",
    [BLOCKER_READ_ONLY] = "its agent is read-only and refuses every fix",
    [BLOCKER_NO_CHECK] = "none of the checks applies to it any more",
    [BLOCKER_IN_SYNC] = DETAIL_IN_SYNC,
    [BLOCKER_OFFLINE] = "it is offline, and will catch up when it returns",
    [BLOCKER_LOCKED] = "it is locked, and will catch up when it is unlocked",
    [BLOCKER_DUPLICATE_IDENTITY] = "two agents use its identity; see the duplicate-identity alarm",
    [BLOCKER_ISOLATED] = "the controller may be cut off; see the controller-isolated alarm",
    [BLOCKER_CLOCK_DOUBTED] = "the controller's clock is in doubt; see the controller-clock alarm",
    [BLOCKER_CLOCK_UNSURE] = "waiting for agents to confirm the controller's clock",
    [BLOCKER_BARRIER_STUCK] =
        "a failed or deferred host of its subcloud has yet to finish the previous phase",
    [BLOCKER_RECONNECTING] = "waiting to hear from it again",
    [BLOCKER_AUDITING] = "waiting for its audit",
    [BLOCKER_HOST_BUSY] = "another rollout is working on it",
    [BLOCKER_BARRIER] = "waiting for the other hosts of its subcloud to finish the previous phase",
};

static char *with_reason(const struct core *core, const char *opening, const struct audit *audit,
                         const char *verb)
{
    struct explanation known;
    audit_explain(audit, core->now, &known);
    return xasprintf("%s%s %s: %s", opening, audit->name, verb, known.reason);
}

static char *describe_turn(const struct core *core, const struct lane *lane)
{
    const struct rollout *rollout = lane->rollout;
    int64_t rest_ms = deadline_left_ms(core, lane->rest);
    if (!rollout_may_fix(rollout))
        return xstrdup("the rollout is paused");
    if (lane_is_active(lane) && rest_ms > 0)
        return xasprintf("waiting out the delay after the last host: %s more",
                         duration_rough(rest_ms).text);
    if (lane_is_active(lane))
        return xstrdup("waiting for the hosts before it");
    if (rollout->opening_ends_ms)
        return xstrdup("waiting for the opening audit of the other targets");
    if (rollout->active_lanes >= rollout->stored.max_parallel)
        return xstrdup("waiting for the subclouds before it");
    const struct group *group = lane_full_group(core, lane);
    if (group)
        return xasprintf("waiting for a slot: group %s allows %s in rollouts at once", group->name,
                         count_of((uint64_t)group->spec.max_parallel, "subcloud").text);
    return xstrdup(rollout->canary_passed ? "about to start" : "waiting for the canaries");
}

char *rollout_describe_dead_end(const struct core *core, const struct rollout *rollout)
{
    struct error why;
    if (!rollout_changed_check(core, rollout) || rollout_check_resumable(core, rollout, &why) == 0)
        return NULL;
    return xasprintf(
        "abort it and start another, or put its checks back as they were and resume it: %s",
        why.text);
}

static char *describe_change(const struct core *core, const struct rollout *rollout)
{
    char *advice = rollout_describe_dead_end(core, rollout);
    char *text = advice ? xasprintf("the rollout cannot go on; %s", advice)
                        : xstrdup("a check has changed; resume the rollout to accept that");
    free(advice);
    return text;
}

static char *describe_unknown(const struct core *core, const struct step *step,
                              const struct audit *unknown)
{
    char *text = with_reason(core, "", unknown, "is unknown");
    const char *first = step->lane->rollout->tasks[0].check;
    if (text_equal(first, unknown->name))
        return text;
    char *advised = xasprintf("%s; if fixing %s would mend that, roll it out alone", text, first);
    free(text);
    return advised;
}

static char *describe_blocker(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    if (step->blocker == BLOCKER_SPEC_CHANGED)
        return describe_change(core, step->lane->rollout);
    if (step->blocker == BLOCKER_ABORTED)
        return xstrdup(step->stored.touched ? "the rollout was aborted after some of its fixes"
                                            : "the rollout was aborted before its turn");
    if (!target || plain_blockers[step->blocker])
        return xstrdup(plain_blockers[target ? step->blocker : BLOCKER_DELETED]);
    if (step->blocker == BLOCKER_NOT_MANAGED)
        return xasprintf("its subcloud is %s, so it is never fixed",
                         management_names[target->subcloud->spec.management]);
    if (step->blocker == BLOCKER_TIMEZONE || step->blocker == BLOCKER_WINDOW)
        return timezone_describe_window(core, target->subcloud);
    const struct audit *unknown = step_unknown_audit(core, step);
    return unknown && step->blocker == BLOCKER_UNKNOWN ? describe_unknown(core, step, unknown)
                                                       : describe_turn(core, step->lane);
}

char *step_describe_fix_blocker(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    enum blocker blocker = step_fix_blocker(core, step);
    if (blocker == BLOCKER_SPEC_CHANGED)
        return describe_change(core, step->lane->rollout);
    if (!rollout_may_fix(step->lane->rollout))
        return xstrdup("the rollout is paused");
    if (blocker == BLOCKER_OFFLINE || blocker == BLOCKER_LOCKED)
        return xstrdup(blocker == BLOCKER_LOCKED ? "it is locked" : "it is offline");
    if (blocker == BLOCKER_NOT_MANAGED)
        return xstrdup("its subcloud is no longer managed");
    if (plain_blockers[blocker])
        return xstrdup(plain_blockers[blocker]);
    const struct audit *audit = task_audit(target, step_task(step));
    return audit && audit->status == STATUS_UNKNOWN ? with_reason(core, "", audit, "is unknown")
                                                    : xstrdup(plain_blockers[BLOCKER_AUDITING]);
}

static char *describe_gating(const struct core *core, const struct step *step,
                             const struct target *target)
{
    size_t ignored;
    const struct audit *gate = gates_look(step->lane->rollout, target).closed;
    const struct audit *own = step_unconfirmed_check(step, target, &ignored);
    if (gate)
        return with_reason(core, "waiting for the gate ", gate, "to open");
    if (own)
        return with_reason(core, "confirming ", own, "again after the last fix");
    if (step_task(step) && !target_is_in_touch(target))
        return xasprintf("offline between two phases; the deadline is in %s",
                         duration_rough(step->deadline_ms - core->now.mono_ms).text);
    return xstrdup("finishing");
}

static char *describe_trial(const struct core *core, const struct step *step)
{
    char *blocker = step_describe_fix_blocker(core, step);
    char *text = xasprintf("changed, and keeps its slot until it can go on to %s: %s",
                           step_task(step)->check, blocker);
    free(blocker);
    return text;
}

static char *describe_activity(const struct core *core, const struct step *step)
{
    const struct task *task = step_task(step);
    const struct target *target = step_target(core, step);
    if (target && step->activity == ACTIVITY_GATING)
        return describe_gating(core, step, target);
    if (target && step->activity == ACTIVITY_CHECKING && step_is_on_trial(step))
        return describe_trial(core, step);
    if (step->proposed && core->writer.failing)
        return xstrdup("waiting for the database, which is failing");
    if (!task || step->activity >= ACTIVITY_GATING)
        return xstrdup("finishing");
    if (step->activity <= ACTIVITY_COMMITTING)
        return xasprintf("auditing %s just before its fix", task->check);
    const char *doing = step->activity != ACTIVITY_FIXING ? "confirming"
                        : step->polled.told_of_abort      ? "aborting the fix of"
                                                          : "running the fix of";
    return xasprintf("%s %s%s%s; the deadline is in %s%s%s", doing, task_phase_words(task).text,
                     task->check,
                     target && target_is_in_touch(target) ? "" : ", but the host is offline",
                     duration_rough(step->deadline_ms - core->now.mono_ms).text,
                     step->polled.progress ? "; last news: " : "",
                     step->polled.progress ? step->polled.progress : "");
}

char *step_detail(const struct core *core, const struct step *step)
{
    if (step_is_over(step))
        return xstrdup(step->stored.detail ? step->stored.detail : "");
    return step->activity == ACTIVITY_IDLE ? describe_blocker(core, step)
                                           : describe_activity(core, step);
}

struct phrase task_phase_words(const struct task *task)
{
    struct phrase words = {""};
    if (task->phases)
        snprintf(words.text, sizeof(words.text), "phase %zu of %zu of ", task->phase + 1,
                 task->phases);
    return words;
}
