/* What is sent to start a step's fix, or to find out how it went. */
#include "core/expand.h"
#include "core/rollout_engine.h"
#include "core/site_options.h"

int64_t fix_timeout_ms(const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    bool reboots_hosts = !audit->host && spec->kind->site_options & CHECK_UPDATES_HOSTS;
    return reboots_hosts ? json_get_duration_ms(spec->json, "fix_timeout", POLL_FIX_TIMEOUT_MS)
                         : spec->fix_timeout_ms;
}

/* {kind, input} */
static json_t *fix_for(const struct step *step, const struct audit *audit, struct error *err)
{
    const struct check_spec *spec = &audit->check->spec;
    const struct binding *binding = audit->binding;
    json_t *argv = spec->phases ? json_array_get(spec->phases, step_task(step)->phase) : spec->fix;
    bool prestage = step->lane->rollout->stored.prestage;
    if (argv && !prestage) {
        struct target target = fleet_target(audit->subcloud, audit->host);
        json_t *run = expand(argv, &target, err);
        return run ? json_pack("{ss s{so}}", "kind", "command", "input", "run", run) : NULL;
    }
    json_t *input = (prestage ? binding->kind->prestage : binding->kind->fix)(binding->spec,
                                                                              audit->facts.value);
    if (!input)
        error_set(err, "the facts give its fix nothing to go on");
    return input ? json_pack("{ss so}", "kind", binding->kind->name, "input", input) : NULL;
}

/* The adapter gets all that it needs to start the fix, or to find out how it went. */
static json_t *site_fix_for(const struct core *core, const struct step *step,
                            const struct audit *audit, struct error *err)
{
    json_t *site = poll_site(core, audit->subcloud, err);
    if (!site)
        return NULL;
    const struct rollout_record *rollout = &step->lane->rollout->stored;
    json_t *body =
        json_pack("{ss sO? sO? sb sb sb so}", "kind", audit->binding->kind->name, "spec",
                  audit->binding->spec, "facts", audit->facts.value, "prestage", rollout->prestage,
                  "finalize", rollout->finalize, "abort", rollout->aborted, "site", site);
    json_put(body, "options", site_options_for(step->lane->rollout, step->lane->name));
    json_put_int(body, "audit_timeout_ms", audit->check->spec.timeout_ms);
    json_put_int(body, "retry_max_ms", audit->check->spec.retry_max_ms);
    return body;
}

/* Takes over `body`. */
static void push_fix(struct core *core, struct step *step, const struct audit *audit,
                     enum action_type type, json_t *body)
{
    json_put_text(body, "id", step->stored.fix_id);
    json_put_int(body, "timeout_ms", step->deadline_ms - STEP_MARGIN_MS - core->now.mono_ms);
    actions_push(&core->actions,
                 (struct action){.type = type,
                                 .link = audit->host ? audit->host->link->id : 0,
                                 .name = xstrdup(audit->name),
                                 .text = audit->host ? NULL : xstrdup(step->lane->name),
                                 .body = body});
    step->asked_link = audit->host ? audit->host->link->id : UINT64_MAX;
    step->told_of_abort = step->lane->rollout->stored.aborted;
}

int step_send_fix(struct core *core, struct step *step, const struct audit *audit,
                  struct error *err)
{
    json_t *body = audit->host ? fix_for(step, audit, err) : site_fix_for(core, step, audit, err);
    if (!body)
        return -1;
    step->deadline_ms = core->now.mono_ms + fix_timeout_ms(audit) + STEP_MARGIN_MS;
    push_fix(core, step, audit, ACTION_FIX, body);
    return 0;
}

/* After a restart of ours, the subcloud itself knows how far the fix has come. */
static void ask_site(struct core *core, struct step *step, const struct audit *audit)
{
    struct error ignored;
    json_t *body = audit ? site_fix_for(core, step, audit, &ignored) : NULL;
    if (!body)
        return;
    step->deadline_ms =
        max_ms(step->deadline_ms, core->now.mono_ms + POLL_TIMEOUT_MS + STEP_MARGIN_MS);
    push_fix(core, step, audit, ACTION_ASK_FIX, body);
}

/* The check may have stopped applying since the fix began, and an abort must still reach it. */
static void tell_site_of_abort(struct core *core, struct step *step)
{
    json_t *body = json_pack("{ss sb}", "id", step->stored.fix_id, "abort", true);
    actions_push(
        &core->actions,
        (struct action){.type = ACTION_ASK_FIX, .text = xstrdup(step->lane->name), .body = body});
    step->told_of_abort = true;
}

bool step_ask_about_fix(struct core *core, struct step *step, const struct host *host)
{
    bool is_site = host == host->subcloud->whole;
    if (is_site && !step->asked_link)
        ask_site(core, step, step_audit(host, step_task(step)));
    else if (is_site && step->lane->rollout->stored.aborted && !step->told_of_abort)
        tell_site_of_abort(core, step);
    if (!host->link || host->link->id == step->asked_link)
        return false;
    if (!step->asked_link)
        step->deadline_ms = max_ms(step->deadline_ms, core->now.mono_ms + STEP_MARGIN_MS);
    step->asked_link = host->link->id;
    actions_push(&core->actions, (struct action){.type = ACTION_ASK_FIX,
                                                 .link = host->link->id,
                                                 .text = xstrdup(step->stored.fix_id)});
    return true;
}
