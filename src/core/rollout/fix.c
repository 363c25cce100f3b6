#include "core/rollout/fix.h"

#include "core/audit/secrets.h"
#include "core/audit/status.h"
#include "core/health/poll.h"
#include "core/model/state.h"
#include "core/rollout/starlingx_options.h"
#include "core/rollout/target.h"
#include "core/spec/expand.h"

/* For a fix in which every host of a subcloud may reboot, unless its check gives a timeout. */
#define POLLED_FIX_TIMEOUT_MS (4 * HOUR_MS)

/* A reconnected agent gets this long to say how its fix ended, even past the deadline. */
#define ASK_AGAIN_MARGIN_MS SECOND_MS

int64_t fix_timeout_ms(const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    bool reboots_hosts =
        !audit->host && spec->kind->starlingx && spec->kind->starlingx->updates_hosts;
    return reboots_hosts ? json_get_duration_ms(spec->json, "fix_timeout", POLLED_FIX_TIMEOUT_MS)
                         : spec->fix_timeout_ms;
}

int64_t step_answer_due_ms(const struct core *core, const struct audit *audit)
{
    return core->now.mono_ms + audit->check->spec.timeout_ms + STEP_MARGIN_MS;
}

int64_t step_word_due_ms(const struct core *core, const struct step *step)
{
    return core->now.mono_ms + step->lane->rollout->stored.policy.confirm_within_ms +
           STEP_MARGIN_MS;
}

int64_t step_fix_timeout_ms(const struct step *step, const struct target *target)
{
    int64_t hook_ms = step->lane->rollout->stored.hook_timeout_ms;
    if (step->stage == STAGE_CHECK)
        return fix_timeout_ms(task_audit(target, step_task(step)));
    return step->stage == STAGE_UNDO ? max_ms(step->trial.undo_ms, hook_ms) : hook_ms;
}

bool audit_fix_reboots(const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    if (!audit->host || !spec->kind->fix_reboots || spec->fix || spec->phases ||
        !facts_bear_on(audit, audit->binding))
        return false;
    json_t *input = spec->kind->fix_input(binding_spec(audit->binding), facts_value(&audit->facts));
    bool reboots = input && spec->kind->fix_reboots(input);
    json_decref(input);
    return reboots;
}

/* A kind's fix reboots by itself, unless the step is to do that once for all its fixes. */
enum reboot step_fix_reboot(const struct step *step, const struct target *target)
{
    const struct rollout_record *rollout = &step->lane->rollout->stored;
    const struct audit *audit = task_audit(target, step_task(step));
    if (!target_can_undo(target) || rollout->mode != FIX_MODE_WHOLE)
        return REBOOT_NEVER;
    return rollout->by_policy && audit_fix_reboots(audit) ? REBOOT_ALWAYS
                                                          : audit->check->spec.reboot;
}

bool step_takes_lease(const struct step *step)
{
    if (step_is_undoing(step))
        return step->trial.leased && step->stage == STAGE_BEFORE;
    return step->host && (step->trial.leased || step->lane->rollout->stored.policy.undo);
}

static json_t *expand_for(json_t *argv, const struct host *host, struct error *err)
{
    struct target_info info = fleet_target_info(host->subcloud, host);
    return expand(argv, &info, err);
}

static int order_command(struct fix_order *fix, json_t *argv, const struct host *host,
                         struct error *err)
{
    fix->kind = xstrdup("command");
    fix->input = json_pack("{so}", "run", expand_for(argv, host, err));
    return fix->input ? 0 : -1;
}

/* A check's own command runs with the check's `env`, and so does its `undo`. */
static void add_env(struct fix_order *fix, json_t *bound)
{
    if (!json_object_get(bound, CHECK_ENV))
        return;
    xstrset(&fix->kind, "command+" CHECK_ENV);
    json_object_set(fix->input, CHECK_ENV, json_object_get(bound, CHECK_ENV));
    json_object_set(fix->input, CHECK_HAS_SECRET, json_object_get(bound, CHECK_HAS_SECRET));
}

static int order_bound_fix(struct fix_order *fix, const struct step *step,
                           const struct audit *audit, json_t *bound, struct error *err)
{
    const struct check_spec *spec = &audit->check->spec;
    json_t *argv = spec->phases ? json_array_get(spec->phases, step_task(step)->phase) : spec->fix;
    bool prestage = step->lane->rollout->stored.mode == FIX_MODE_PRESTAGE;
    if (argv && !prestage) {
        if (order_command(fix, argv, audit->host, err) < 0)
            return -1;
        add_env(fix, bound);
        return 0;
    }

    fix->kind = xstrdup(spec->probe_name);
    json_t *facts = audit_facts_for_fix(audit);
    fix->input = (prestage ? spec->kind->prestage_input : spec->kind->fix_input)(bound, facts);
    json_decref(facts);
    return fix->input ? 0 : error_set(err, "the facts give its fix nothing to go on");
}

static int order_check_fix(struct fix_order *fix, const struct step *step,
                           const struct audit *audit, struct error *err)
{
    json_t *bound = audit_spec_in_full(audit, SECRETS_IN_CLEAR, err);
    int rc = bound ? order_bound_fix(fix, step, audit, bound, err) : -1;
    json_decref(bound);
    return rc;
}

/* Fill in the kind and the input. */
static int order_stage(struct fix_order *fix, const struct step *step, const struct target *target,
                       struct error *err)
{
    const struct policy *policy = &step->lane->rollout->stored.policy;
    json_t *hook = step->stage == STAGE_BEFORE ? policy->before : policy->after;
    switch (step->stage) {
    case STAGE_CHECK:
        return order_check_fix(fix, step, task_audit(target, step_task(step)), err);
    case STAGE_BEFORE:
    case STAGE_AFTER:
        return hook ? order_command(fix, hook, target->host, err)
                    : error_set(err, "the policy no longer has it");
    case STAGE_REBOOT:
        fix->input = json_pack("{sb}", "if_needed", step->trial.reboot_due == REBOOT_IF_NEEDED);
        break;
    case STAGE_UNDO:
        fix->input = json_pack("{ss}", "step", step->trial.id);
        break;
    }
    fix->kind = xstrdup(stage_names[step->stage]);
    return 0;
}

static int put_command(json_t *json, const char *key, json_t *argv, const struct host *host,
                       struct error *err)
{
    if (argv && json_object_set_new(json, key, expand_for(argv, host, err)) < 0)
        return error_prefix(err, "%s", key);
    return 0;
}

/* Fill in what the agent needs to undo the step. */
static int order_saving(struct fix_order *fix, const struct step *step, const struct target *target,
                        struct error *err)
{
    const struct rollout_record *rollout = &step->lane->rollout->stored;
    bool changes = step->stage == STAGE_CHECK || step->stage == STAGE_REBOOT;
    bool leases = step_takes_lease(step);
    if (!target_can_undo(target) &&
        (leases || step->stage == STAGE_REBOOT || step->stage == STAGE_UNDO))
        return error_set(err, "its agent is too old");
    if (!target_can_undo(target) || rollout->mode != FIX_MODE_WHOLE || (!changes && !leases))
        return 0;
    fix->step = json_pack("{ss}", "id", step->trial.id);
    if (leases)
        json_put_int(fix->step, "lease_ms", rollout->policy.confirm_within_ms);
    if (!changes)
        json_put_flag(fix->step, "hook", true);
    if (step->stored.fix_reboot != REBOOT_NEVER)
        json_put_flag(fix->step, "reboot_later", true);
    json_t *undo =
        step->stage == STAGE_CHECK ? task_audit(target, step_task(step))->check->spec.undo : NULL;
    if (put_command(fix->step, "undo", undo, target->host, err) < 0)
        return -1;
    return put_command(fix->step, "after", leases ? rollout->policy.after : NULL, target->host,
                       err);
}

static int send_to_agent(struct core *core, struct step *step, const struct target *target,
                         struct error *err)
{
    struct action action = {.type = ACTION_FIX, .link = target->host->link->id};
    struct fix_order *fix = &action.fix;
    if (order_stage(fix, step, target, err) < 0 || order_saving(fix, step, target, err) < 0) {
        action_fini(&action);
        return -1;
    }
    fix->id = xstrdup(step->stored.fix_id);
    fix->check =
        xstrdup(step->stage == STAGE_CHECK ? step_task(step)->check : stage_names[step->stage]);
    fix->timeout_ms = step_fix_timeout_ms(step, target);
    step->asked_link = action.link;
    actions_push(&core->actions, action);
    return 0;
}

static void order_polled_fix(struct core *core, struct step *step, const struct audit *audit,
                             bool resumed, int64_t timeout_ms)
{
    const struct rollout *rollout = step->lane->rollout;
    struct polled_fix_order order = {
        .id = xstrdup(step->stored.fix_id),
        .subcloud = xstrdup(step->lane->name),
        .kind = binding_kind(audit->binding)->name,
        .spec = json_incref(binding_spec(audit->binding)),
        .facts = json_incref(facts_value(&audit->facts)),
        .options = starlingx_options_for(rollout, step->lane->name),
        .mode = rollout->stored.mode,
        .resumed = resumed,
        .aborted = rollout->stored.aborted,
        .timeout_ms = timeout_ms,
        .audit_timeout_ms = audit->check->spec.timeout_ms,
        .retry_max_ms = audit->check->spec.retry_max_ms,
    };
    actions_push(&core->actions, (struct action){.type = ACTION_POLLED_FIX, .polled_fix = order});
    step->polled.ordered = true;
    step->polled.told_of_abort = order.aborted;
}

static int send_to_subcloud(struct core *core, struct step *step, const struct audit *audit,
                            struct error *err)
{
    if (!subcloud_login_secret(core, audit->subcloud, err))
        return -1;
    order_polled_fix(core, step, audit, false, fix_timeout_ms(audit));
    return 0;
}

int step_send_fix(struct core *core, struct step *step, const struct target *target,
                  struct error *err)
{
    int rc = target->host ? send_to_agent(core, step, target, err)
                          : send_to_subcloud(core, step, task_audit(target, step_task(step)), err);
    if (rc < 0)
        return -1;
    step->has_used_slot = true;
    step->deadline_ms = core->now.mono_ms + step_fix_timeout_ms(step, target) + STEP_MARGIN_MS;
    return 0;
}

/* After a restart of ours, the subcloud itself knows how far the fix has come. */
static void resume_polled_fix(struct core *core, struct step *step, const struct audit *audit)
{
    struct error ignored;
    if (!audit || !subcloud_login_secret(core, audit->subcloud, &ignored))
        return;
    step->deadline_ms =
        max_ms(step->deadline_ms, core->now.mono_ms + POLL_TIMEOUT_MS + STEP_MARGIN_MS);
    order_polled_fix(core, step, audit, true,
                     step->deadline_ms - STEP_MARGIN_MS - core->now.mono_ms);
}

/* The check may have stopped applying since the fix began, and an abort must still reach it. */
static void abort_polled_fix(struct core *core, struct step *step)
{
    actions_push(&core->actions,
                 (struct action){.type = ACTION_POLLED_ABORT,
                                 .polled_abort = {.subcloud = xstrdup(step->lane->name),
                                                  .id = xstrdup(step->stored.fix_id)}});
    step->polled.told_of_abort = true;
}

static bool ask_agent(struct core *core, struct step *step, const struct link *link)
{
    if (!link || link->id == step->asked_link)
        return false;
    int64_t answer_ms = step->asked_link ? ASK_AGAIN_MARGIN_MS : STEP_MARGIN_MS;
    step->deadline_ms = max_ms(step->deadline_ms, core->now.mono_ms + answer_ms);
    step->asked_link = link->id;
    actions_push(&core->actions, (struct action){.type = ACTION_ASK_FIX,
                                                 .link = link->id,
                                                 .ask_fix.id = xstrdup(step->stored.fix_id)});
    return true;
}

bool step_ask_about_fix(struct core *core, struct step *step, const struct target *target)
{
    if (target->host)
        return ask_agent(core, step, target->host->link);
    if (!step->polled.ordered)
        resume_polled_fix(core, step, task_audit(target, step_task(step)));
    else if (step->lane->rollout->stored.aborted && !step->polled.told_of_abort)
        abort_polled_fix(core, step);
    return false;
}
