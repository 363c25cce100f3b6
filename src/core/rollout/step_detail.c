#include "core/rollout/step_detail.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/audit/explain.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/gate.h"
#include "core/rollout/min_available.h"
#include "core/rollout/pin.h"
#include "core/rollout/rival.h"
#include "core/rollout/slots.h"
#include "core/rollout/target.h"
#include "core/rollout/untried.h"

static const char *const plain_blockers[BLOCKER_NONE + 1] = {
    [BLOCKER_DELETED] = "the host was deleted",
    [BLOCKER_READ_ONLY] = "its agent is read-only and refuses every fix",
    [BLOCKER_NO_CHECK] = "none of the checks applies to it any more",
    [BLOCKER_NOTHING_TO_UNDO] = "it has none of the change, or is undone already",
    [BLOCKER_OLD_AGENT] =
        "its agent is too old to undo a step or to reboot; upgrade it, with --no-undo",
    [BLOCKER_POLLED] = "it is fixed through its own API, so its policy must not have `undo`",
    [BLOCKER_RESTORED] = "it may be ahead of the restored backup; start a rollout to go back",
    [BLOCKER_OTHERS_AT_WORK] =
        "waiting for another host of its subcloud to be back in service (min_available)",
    [BLOCKER_PEER_DEFERRED] =
        "another host of its subcloud is deferred, and they must go through the phases together",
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
    [BLOCKER_OTHERS_IN_PHASES] = "another rollout is taking its subcloud through phases",
    [BLOCKER_BARRIER] = "waiting for the other hosts of its subcloud to finish the previous phase",
};

static char *with_reason(const struct core *core, const char *opening, const struct audit *audit,
                         const char *verb)
{
    struct explanation known;
    audit_explain(audit, core->now, &known);
    return xasprintf("%s%s %s: %s", opening, audit->name, verb, known.reason);
}

const char *stage_words(enum stage stage)
{
    static const char *const words[] = {[STAGE_CHECK] = "the fix",
                                        [STAGE_BEFORE] = "the `before` hook",
                                        [STAGE_REBOOT] = "the reboot",
                                        [STAGE_AFTER] = "the `after` hook",
                                        [STAGE_UNDO] = "the undo"};
    return words[stage];
}

char *step_name_next(const struct step *step)
{
    const struct task *task = step->stage == STAGE_CHECK ? step_task(step) : NULL;
    return task ? xasprintf("%s%s", task_phase_words(task).text, task->check)
                : xstrdup(stage_words(step->stage));
}

static char *describe_wave(const struct rollout *rollout)
{
    if (rollout->in_last_wave)
        return xstrdup("about to start");
    return rollout->stored.canary
               ? xstrdup("waiting for the canaries")
               : xasprintf("waiting for wave %zu to prove the change", rollout->wave + 1);
}

static char *describe_turn(const struct core *core, const struct step *step)
{
    const struct lane *lane = step->lane;
    const struct rollout *rollout = lane->rollout;
    const struct rollout *rival = rollout->held ? rollout_rival(core, rollout) : NULL;
    int64_t rest_ms = deadline_left_ms(core, lane->rest);
    if (rival)
        return xasprintf("rollout %s has the same spec, and %s", rollout_id(rival),
                         rival->state == ROLLOUT_RUNNING ? "goes first" : "was stopped");
    if (!step_may_start(step))
        return xstrdup("the rollout is paused");
    if (lane_is_active(lane) && rest_ms > 0)
        return xasprintf("waiting out the delay after the last host: %s more",
                         duration_rough(rest_ms).text);
    if (lane_is_active(lane) && lane->busy == 0 && rollout->stored.policy.waves &&
        !rollout->in_last_wave)
        return describe_wave(rollout);
    if (lane_is_active(lane))
        return xstrdup("waiting for the hosts before it");
    if (rollout->opening_ends_ms)
        return xstrdup("waiting for the opening audit of the other targets");
    if (rollout->active_lanes >= rollout->stored.policy.max_parallel)
        return xstrdup("waiting for the subclouds before it");
    const struct group *group = lane_full_group(core, lane);
    if (group)
        return xasprintf("waiting for a slot: group %s allows %s in rollouts at once", group->name,
                         count_of((uint64_t)group->spec.max_parallel, "subcloud").text);
    return describe_wave(rollout);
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

static char *describe_shortage(const struct core *core, const struct step *step,
                               const struct subcloud *subcloud)
{
    struct headcount count = lane_headcount(core, step->lane);
    if (subcloud->hosts.count <= count.minimum)
        return xasprintf("min_available is %zu and %s has only %s, so none can ever be taken out "
                         "of service; roll out to it with --min-available 0",
                         count.minimum, subcloud->name,
                         count_of(subcloud->hosts.count, "host").text);
    return xasprintf("min_available is %zu, and only %zu of the %s of %s are in service",
                     count.minimum, count.in_service, count_of(subcloud->hosts.count, "host").text,
                     subcloud->name);
}

/* For the blockers that name something. NULL for any other, or if its cause has just gone. */
static char *describe_cause(const struct core *core, const struct step *step,
                            const struct target *target)
{
    const struct step *source =
        step->blocker == BLOCKER_NO_COPIES ? step_undo_source(core, step) : NULL;
    const struct rollout *rival =
        step->blocker == BLOCKER_SPOKEN_FOR ? step_rival(core, step) : NULL;
    const char *need = step->blocker == BLOCKER_NEEDS ? step_unmet_need(core, step) : NULL;
    const char *gate = step->blocker == BLOCKER_NO_GATE
                           ? gates_look(step->lane->rollout, target, NULL).missing
                           : NULL;
    if (source && step_why_no_undo(source))
        return xasprintf("it cannot be undone: %s", step_why_no_undo(source));
    if (rival)
        return xasprintf("it is left to rollout %s, which has the same spec", rollout_id(rival));
    const struct rollout *former =
        step->blocker == BLOCKER_SPOKEN_FOR ? step_former_failure(core, step) : NULL;
    if (former)
        return xasprintf("the same spec failed here in rollout %s; to try again, run `muster "
                         "rollout retry %s`",
                         rollout_id(former), rollout_id(step->lane->rollout));
    const char *untried = step->blocker == BLOCKER_UNTRIED ? untried_obstacle(core, step) : NULL;
    if (untried)
        return xasprintf(
            "no earlier wave needed %s, so it waits for another host to prove that fix", untried);
    if (need)
        return xasprintf("it needs %s, which is not in sync", need);
    if (gate)
        return xasprintf("the gate %s applies to nothing in its subcloud, so it could never open",
                         gate);
    return step->blocker == BLOCKER_MIN_AVAILABLE ? describe_shortage(core, step, target->subcloud)
                                                  : NULL;
}

static char *describe_blocker(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    if (step->blocker == BLOCKER_SPEC_CHANGED)
        return describe_change(core, step->lane->rollout);
    if (step->blocker == BLOCKER_ABORTED)
        return xstrdup(step->stored.touched ? "the rollout was aborted after some of its fixes"
                                            : "the rollout was aborted before its turn");
    const struct step *source =
        step->lane->rollout->stored.undoes ? step_undo_source(core, step) : NULL;
    if (target && step->blocker == BLOCKER_HOST_BUSY && target->step && target->step != source)
        return xasprintf("another rollout is working on it: %s",
                         rollout_id(target->step->lane->rollout));
    if (source && step->blocker == BLOCKER_HOST_BUSY && step_has_target_in_hand(source))
        return xasprintf("it is still on trial in rollout %s, which this calls off",
                         rollout_id(source->lane->rollout));
    if (!target || plain_blockers[step->blocker])
        return xstrdup(plain_blockers[target ? step->blocker : BLOCKER_DELETED]);
    if (step->blocker == BLOCKER_NOT_MANAGED)
        return xasprintf("its subcloud is %s, so it is never fixed",
                         management_names[target->subcloud->spec.management]);
    if (step->blocker == BLOCKER_TIMEZONE || step->blocker == BLOCKER_WINDOW)
        return timezone_describe_window(core, target->subcloud);
    char *cause = describe_cause(core, step, target);
    if (cause)
        return cause;
    const struct audit *unknown = step_unknown_audit(core, step);
    return unknown && step->blocker == BLOCKER_UNKNOWN ? describe_unknown(core, step, unknown)
                                                       : describe_turn(core, step);
}

char *step_describe_fix_blocker(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    enum blocker blocker = step_fix_blocker(core, step);
    if (step->stage == STAGE_AFTER && !target_takes_fixes(target))
        return xstrdup(target_why_no_fixes(target));
    if (blocker == BLOCKER_SPEC_CHANGED)
        return describe_change(core, step->lane->rollout);
    if (!step_may_go_on(step))
        return xstrdup("the rollout is paused");
    if (blocker == BLOCKER_OFFLINE || blocker == BLOCKER_LOCKED)
        return xstrdup(blocker == BLOCKER_LOCKED ? "it is locked" : "it is offline");
    if (blocker == BLOCKER_NOT_MANAGED)
        return xstrdup("its subcloud is no longer managed");
    if (blocker == BLOCKER_MIN_AVAILABLE)
        return describe_shortage(core, step, target->subcloud);
    if (plain_blockers[blocker])
        return xstrdup(plain_blockers[blocker]);
    const struct audit *audit = step_task(step) ? task_audit(target, step_task(step)) : NULL;
    return audit && audit->status == STATUS_UNKNOWN ? with_reason(core, "", audit, "is unknown")
                                                    : xstrdup(plain_blockers[BLOCKER_AUDITING]);
}

static char *describe_gating(const struct core *core, const struct step *step,
                             const struct target *target)
{
    const struct audit *gate = gates_look(step->lane->rollout, target, NULL).closed;
    const struct audit *own = step_unconfirmed_check(step, target);
    if (gate)
        return with_reason(core, "waiting for the gate ", gate, "to open");
    if (own)
        return with_reason(core, "confirming ", own, "again after the last fix");
    if (step_task(step) && !target_is_in_touch(target))
        return xasprintf("offline between two phases; the deadline is in %s",
                         duration_rough(step->deadline_ms - core->now.mono_ms).text);
    return xstrdup(step->trial.leased ? "waiting for a new connection from it" : "finishing");
}

static char *describe_trial(const struct core *core, const struct step *step)
{
    char *blocker = step_describe_fix_blocker(core, step), *next = step_name_next(step);
    char *text =
        xasprintf("changed, and keeps its slot until it can go on to %s: %s", next, blocker);
    free(next);
    free(blocker);
    return text;
}

static char *describe_soak(const struct core *core, const struct step *step,
                           const struct target *target)
{
    int64_t left_ms = deadline_left_ms(core, step->soak.ends);
    const char *doubt = !target_is_in_touch(target)           ? ", but it is offline"
                        : step->soak.unsure_since_ms != NEVER ? ", but a check or a gate is unknown"
                                                              : "";
    return left_ms > 0 ? xasprintf("soaking for %s more%s", duration_rough(left_ms).text, doubt)
                       : xasprintf("auditing it at the end of its soak%s", doubt);
}

static const char *describe_undo_wait(const struct core *core, const struct step *step)
{
    return step_headcount_blocker(core, step) == BLOCKER_NONE
               ? "waiting for a slot to undo it"
               : "waiting for more hosts of its subcloud to be in service (min_available) to undo "
                 "it";
}

static char *describe_undo(const struct core *core, const struct step *step,
                           const struct target *target)
{
    const char *why = step->trial.why, *doing;
    if (step->activity == ACTIVITY_UNDO_CONFIRMING)
        doing = "undone; confirming that it is as it was before";
    else if (step->activity == ACTIVITY_UNDO_GATING)
        doing = "undone; waiting for its gates";
    else if (step->lease.news == LEASE_UNDOING)
        doing = "its agent is undoing the step by itself";
    else if (!target_takes_fixes(target))
        doing = step->trial.leased ? "waiting for its agent to undo the step by itself"
                                   : "waiting for it to take fixes again";
    else if (step->has_slot)
        doing = step->stage == STAGE_AFTER ? "running the `after` hook" : "undoing it";
    else
        doing = describe_undo_wait(core, step);
    return xasprintf("%s%s%s", doing, why ? ", as " : "", why ? why : "");
}

static char *describe_fix(const struct core *core, const struct step *step,
                          const struct target *target)
{
    const char *doing = step->activity != ACTIVITY_FIXING ? "confirming"
                        : step->polled.told_of_abort      ? "aborting the fix of"
                        : step->stage == STAGE_CHECK      ? "running the fix of"
                                                          : "waiting for";
    char *what = step_name_next(step);
    char *text = xasprintf("%s %s%s; the deadline is in %s%s%s", doing, what,
                           target_is_in_touch(target) ? "" : ", but the host is offline",
                           duration_rough(step->deadline_ms - core->now.mono_ms).text,
                           step->polled.progress ? "; last news: " : "",
                           step->polled.progress ? step->polled.progress : "");
    free(what);
    return text;
}

static char *describe_activity(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    enum activity activity = step->activity;
    if (target && activity == ACTIVITY_GATING)
        return describe_gating(core, step, target);
    if (target && (activity == ACTIVITY_CHECKING || activity == ACTIVITY_READYING) &&
        step_is_on_trial(step))
        return describe_trial(core, step);
    if (step->proposed && core->writer.failing)
        return xstrdup("waiting for the database, which is failing");
    if (!target || activity == ACTIVITY_LEAVING)
        return xstrdup("finishing");
    if (step_is_undoing(step))
        return describe_undo(core, step, target);
    if (activity == ACTIVITY_SOAKING)
        return describe_soak(core, step, target);
    if (activity == ACTIVITY_KEEPING)
        return xstrdup("waiting for its agent to keep the change, over a new connection");
    if (activity <= ACTIVITY_COMMITTING)
        return step_task(step)
                   ? xasprintf("auditing %s just before its fix", step_task(step)->check)
                   : xasprintf("about to start %s", stage_words(step->stage));
    return describe_fix(core, step, target);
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
