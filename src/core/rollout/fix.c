#include "core/rollout/fix.h"

#include "core/audit/secrets.h"
#include "core/health/poll.h"
#include "core/model/state.h"
#include "core/rollout/starlingx_options.h"
#include "core/rollout/target.h"
#include "core/spec/expand.h"

/* For a fix in which every host of a subcloud may reboot, unless its check gives a timeout. */
#define POLLED_FIX_TIMEOUT_MS (4 * HOUR_MS)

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

/* The input of an agent's fix, and in *kind the kind of fixer that takes it. */
static json_t *fix_input(const struct step *step, const struct audit *audit, const char **kind,
                         struct error *err)
{
    const struct check_spec *spec = &audit->check->spec;
    const struct binding *binding = audit->binding;
    json_t *argv = spec->phases ? json_array_get(spec->phases, step_task(step)->phase) : spec->fix;
    bool prestage = step->lane->rollout->stored.mode == FIX_MODE_PRESTAGE;
    if (argv && !prestage) {
        struct target_info info = fleet_target_info(audit->subcloud, audit->host);
        json_t *run = expand(argv, &info, err);
        *kind = "command";
        return run ? json_pack("{so}", "run", run) : NULL;
    }
    *kind = binding->kind->name;
    json_t *input = (prestage ? binding->kind->prestage_input
                              : binding->kind->fix_input)(binding->spec, audit->facts.value);
    if (!input)
        error_set(err, "the facts give its fix nothing to go on");
    return input;
}

static int send_to_agent(struct core *core, struct step *step, const struct audit *audit,
                         struct error *err)
{
    struct fix_order fix = {.timeout_ms = fix_timeout_ms(audit)};
    fix.input = fix_input(step, audit, &fix.kind, err);
    if (!fix.input)
        return -1;
    fix.id = xstrdup(step->stored.fix_id);
    fix.check = xstrdup(audit->name);
    step->asked_link = audit->host->link->id;
    actions_push(&core->actions,
                 (struct action){.type = ACTION_FIX, .link = step->asked_link, .fix = fix});
    return 0;
}

static void order_polled_fix(struct core *core, struct step *step, const struct audit *audit,
                             bool resumed, int64_t timeout_ms)
{
    const struct rollout *rollout = step->lane->rollout;
    struct polled_fix_order order = {
        .id = xstrdup(step->stored.fix_id),
        .subcloud = xstrdup(step->lane->name),
        .kind = audit->binding->kind->name,
        .spec = json_incref(audit->binding->spec),
        .facts = json_incref(audit->facts.value),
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

int step_send_fix(struct core *core, struct step *step, const struct audit *audit,
                  struct error *err)
{
    int rc = audit->host ? send_to_agent(core, step, audit, err)
                         : send_to_subcloud(core, step, audit, err);
    if (rc < 0)
        return -1;
    step->deadline_ms = core->now.mono_ms + fix_timeout_ms(audit) + STEP_MARGIN_MS;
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
    if (!step->asked_link)
        step->deadline_ms = max_ms(step->deadline_ms, core->now.mono_ms + STEP_MARGIN_MS);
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
