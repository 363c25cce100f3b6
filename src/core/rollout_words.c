/* What a rollout and its steps are waiting for, in sentences. Readers see all but the output. */
#include <stdlib.h>

#include "core/rollout_engine.h"
#include "core/timezone.h"

static const char *const plain_hindrances[HINDRANCE_NONE + 1] = {
    [HINDRANCE_DELETED] = "the host was deleted",
    [HINDRANCE_READ_ONLY] = "its agent is read-only and refuses every fix",
    [HINDRANCE_NO_CHECK] = "none of the checks applies to it any more",
    [HINDRANCE_IN_SYNC] = "already in sync",
    [HINDRANCE_OFFLINE] = "it is offline, and will catch up when it returns",
    [HINDRANCE_LOCKED] = "it is locked, and will catch up when it is unlocked",
    [HINDRANCE_CONTESTED] = "two agents use its identity; see the duplicate-identity alarm",
    [HINDRANCE_ISOLATED] = "the controller may be cut off; see the controller-isolated alarm",
    [HINDRANCE_CLOCK_DOUBTED] =
        "the controller's clock is in doubt; see the controller-clock alarm",
    [HINDRANCE_CLOCK_UNSURE] = "waiting for agents to confirm the controller's clock",
    [HINDRANCE_BARRIER_STUCK] =
        "a failed or deferred host of its subcloud has yet to finish the previous phase",
    [HINDRANCE_RECONNECTING] = "waiting to hear from it again",
    [HINDRANCE_AUDITING] = "waiting for its audit",
    [HINDRANCE_HOST_BUSY] = "another rollout is working on it",
    [HINDRANCE_BARRIER] =
        "waiting for the other hosts of its subcloud to finish the previous phase",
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
    if (list_is_linked(&lane->active_link) && rest_ms > 0)
        return xasprintf("waiting out the delay after the last host: %s more",
                         duration_rough(rest_ms).text);
    if (list_is_linked(&lane->active_link))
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

/* What to do about a rollout that can be neither resumed nor retried; else NULL. */
static char *describe_dead_end(const struct core *core, const struct rollout *rollout)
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
    char *advice = describe_dead_end(core, rollout);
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

static char *describe_hindrance(const struct core *core, const struct step *step)
{
    const struct host *host = step_host(core, step);
    if (step->hindrance == HINDRANCE_SPEC_CHANGED)
        return describe_change(core, step->lane->rollout);
    if (step->hindrance == HINDRANCE_ABORTED)
        return xstrdup(step->stored.touched ? "the rollout was aborted after some of its fixes"
                                            : "the rollout was aborted before its turn");
    if (!host || plain_hindrances[step->hindrance])
        return xstrdup(plain_hindrances[host ? step->hindrance : HINDRANCE_DELETED]);
    if (step->hindrance == HINDRANCE_NOT_MANAGED)
        return xasprintf("its subcloud is %s, so it is never fixed",
                         management_names[host->subcloud->spec.management]);
    if (step->hindrance == HINDRANCE_TIMEZONE || step->hindrance == HINDRANCE_WINDOW)
        return timezone_describe_window(core, host->subcloud);
    const struct audit *unknown = step_unknown_audit(core, step);
    return unknown && step->hindrance == HINDRANCE_UNKNOWN ? describe_unknown(core, step, unknown)
                                                           : describe_turn(core, step->lane);
}

char *step_obstacle(const struct core *core, const struct step *step)
{
    const struct host *host = step_host(core, step);
    enum hindrance hindrance = hindrance_to_fix(core, step);
    if (hindrance == HINDRANCE_SPEC_CHANGED)
        return describe_change(core, step->lane->rollout);
    if (!rollout_may_fix(step->lane->rollout))
        return xstrdup("the rollout is paused");
    if (hindrance == HINDRANCE_OFFLINE || hindrance == HINDRANCE_LOCKED)
        return xstrdup(hindrance == HINDRANCE_LOCKED ? "it is locked" : "it is offline");
    if (hindrance == HINDRANCE_NOT_MANAGED)
        return xstrdup("its subcloud is no longer managed");
    if (plain_hindrances[hindrance])
        return xstrdup(plain_hindrances[hindrance]);
    const struct audit *audit = step_audit(host, step_task(step));
    return audit && audit->status == STATUS_UNKNOWN ? with_reason(core, "", audit, "is unknown")
                                                    : xstrdup(plain_hindrances[HINDRANCE_AUDITING]);
}

static char *describe_gating(const struct core *core, const struct step *step,
                             const struct host *host)
{
    size_t ignored;
    const struct audit *gate = gates_look(step->lane->rollout, host).closed;
    const struct audit *own = step_unconfirmed_check(step, host, &ignored);
    if (gate)
        return with_reason(core, "waiting for the gate ", gate, "to open");
    if (own)
        return with_reason(core, "confirming ", own, "again after the last fix");
    if (step_task(step) && !host_is_in_touch(host))
        return xasprintf("offline between two phases; the deadline is in %s",
                         duration_rough(step->deadline_ms - core->now.mono_ms).text);
    return xstrdup("finishing");
}

static char *describe_trial(const struct core *core, const struct step *step)
{
    char *obstacle = step_obstacle(core, step);
    char *text = xasprintf("changed, and keeps its slot until it can go on to %s: %s",
                           step_task(step)->check, obstacle);
    free(obstacle);
    return text;
}

static char *describe_activity(const struct core *core, const struct step *step)
{
    const struct task *task = step_task(step);
    const struct host *host = step_host(core, step);
    if (host && step->activity == ACTIVITY_GATING)
        return describe_gating(core, step, host);
    if (host && step->activity == ACTIVITY_CHECKING && step_is_on_trial(step))
        return describe_trial(core, step);
    if (step->proposed && core->writer.failing)
        return xstrdup("waiting for the database, which is failing");
    if (!task || step->activity >= ACTIVITY_GATING)
        return xstrdup("finishing");
    if (step->activity <= ACTIVITY_COMMITTING)
        return xasprintf("auditing %s just before its fix", task->check);
    const char *doing = step->activity != ACTIVITY_FIXING ? "confirming"
                        : step->told_of_abort             ? "aborting the fix of"
                                                          : "running the fix of";
    return xasprintf("%s %s%s%s; the deadline is in %s%s%s", doing, task_phase_words(task).text,
                     task->check, host && host_is_in_touch(host) ? "" : ", but the host is offline",
                     duration_rough(step->deadline_ms - core->now.mono_ms).text,
                     step->news ? "; last news: " : "", step->news ? step->news : "");
}

char *step_detail(const struct core *core, const struct step *step)
{
    if (step_is_over(step))
        return xstrdup(step->stored.detail ? step->stored.detail : "");
    return step->activity == ACTIVITY_IDLE ? describe_hindrance(core, step)
                                           : describe_activity(core, step);
}

bool step_was_needless(const struct step *step)
{
    return step->state == STEP_SKIPPED &&
           text_equal(step->stored.detail, plain_hindrances[HINDRANCE_IN_SYNC]);
}

json_t *step_json(const struct core *core, const struct step *step, bool for_admin)
{
    const struct task *task = step_task(step);
    bool unfinished = step->state != STEP_COMPLETE && step->state != STEP_SKIPPED;
    char *detail = step_detail(core, step);
    json_t *json =
        json_pack("{so ss ss? ss so ss? so so}", "target", json_string(step->target), "subcloud",
                  step->lane->name, "host", text_equal(step->name, WHOLE_NAME) ? NULL : step->name,
                  "state", step_state_names[step->state], "detail", json_text(detail), "check",
                  task && unfinished ? task->check : NULL, "started_at",
                  json_time(step->stored.started_wall_ms), "finished_at",
                  json_time(step_is_over(step) ? step->stored.finished_wall_ms : 0));
    free(detail);
    if (for_admin)
        json_put_text(json, "output", step->stored.output);
    return json;
}

/* How much a step says about what the whole rollout waits for. */
static int prominence(const struct step *step)
{
    if (step->state > STEP_RUNNING)
        return 0;
    if (step->activity != ACTIVITY_IDLE)
        return 5;
    if (step->state == STEP_DEFERRED)
        return 1;
    if (step->hindrance == HINDRANCE_NONE)
        return list_is_linked(&step->lane->active_link) ? 4 : 2;
    return step->hindrance == HINDRANCE_AUDITING && step->lane->rollout->opening_ends_ms ? 3 : 2;
}

static json_t *describe_foremost(const struct core *core, const struct rollout *rollout)
{
    const struct step *foremost = NULL;
    int best = 0;
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (prominence(step) > best) {
                best = prominence(step);
                foremost = step;
            }
        }
    }
    if (!foremost)
        return json_null();
    struct buf text = {0};
    size_t alike = rollout->counts[foremost->state];
    if (foremost->state != STEP_PENDING && alike > 1)
        buf_printf(&text, "%s %s steps, such as ", count_text(alike).text,
                   step_state_names[foremost->state]);
    char *detail = step_detail(core, foremost);
    buf_printf(&text, "%s: %s", foremost->target, detail);
    free(detail);
    json_t *json = json_text(text.data);
    buf_fini(&text);
    return json;
}

static json_t *describe_wait(const struct core *core, const struct rollout *rollout)
{
    if (rollout->state != ROLLOUT_PAUSED)
        return rollout->stored.ended ? json_null() : describe_foremost(core, rollout);
    char *advice = describe_dead_end(core, rollout);
    if (advice) {
        json_t *text = json_sprintf("an operator to %s", advice);
        free(advice);
        return text;
    }
    const char *verbs = rollout->counts[STEP_FAILED] ? "retry, resume or abort" : "resume or abort";
    if (rollout->stored.paused)
        return json_sprintf("an operator to %s it, as %s", verbs, rollout->stored.paused);
    const char *changed = rollout_changed_check(core, rollout);
    return json_sprintf("an operator to %s it, as the check %s changed after it started", verbs,
                        changed ? changed : "that it fixes");
}

json_t *rollout_json(const struct core *core, const struct rollout *rollout)
{
    const struct rollout_record *stored = &rollout->stored;
    const size_t *counts = rollout->counts;
    json_t *by_state = json_object();
    size_t total = 0;
    for (size_t i = 0; i < STEP_STATE_COUNT; i++) {
        json_put_int(by_state, step_state_names[i], (int64_t)counts[i]);
        total += counts[i];
    }
    json_t *json = json_pack("{ss ss so sb sI so}", "id", rollout_id(rollout), "state",
                             rollout_state_names[rollout->state], "waiting_for",
                             describe_wait(core, rollout), "only_deferred",
                             rollout->state == ROLLOUT_RUNNING && !counts[STEP_PENDING] &&
                                 !counts[STEP_RUNNING],
                             "total", (json_int_t)total, "counts", by_state);
    static const char *const copied[] = {"user", "created_at", "ended_at", "checks", "select"};
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        json_put(json, copied[i], json_incref(json_object_get(stored->json, copied[i])));
    json_put(json, "gates", stored->gates ? json_incref(stored->gates) : json_array());
    json_put_int(json, "max_parallel", (int64_t)stored->max_parallel);
    json_put_int(json, "hosts_at_once", (int64_t)stored->hosts_at_once);
    json_put_text(json, "delay", duration_text(stored->delay_ms).text);
    json_put_int(json, "canary", (int64_t)stored->canary);
    json_put_int(json, "max_failures", (int64_t)stored->max_failures);
    json_put_flag(json, "force", stored->force);
    json_put_flag(json, "prestage", stored->prestage);
    json_put_flag(json, "finalize", stored->finalize);
    static const char *const mappings[] = {"site_options", "site_options_by_subcloud"};
    for (size_t i = 0; i < ARRAY_LEN(mappings); i++) {
        json_t *mapping = json_object_get(stored->json, mappings[i]);
        json_put(json, mappings[i], mapping ? json_incref(mapping) : json_object());
    }
    return json;
}
