#include "patching/host_view.h"

#include <string.h>

#include "checks/patch.h"

/* The host's step in this rollout, if that has come to its patches. */
static const struct step *patching_step(const struct rollout *rollout, const struct audit *audit)
{
    const struct step *step = rollout_step(rollout, audit_target(audit));
    bool patching = step && step->stored.position < rollout->task_count &&
                    text_equal(rollout->tasks[step->stored.position].check, PATCH_CHECK);
    return patching ? step : NULL;
}

/* The host has gone back to its old patches because the step failed. */
static bool was_backed_out(const struct rollout *rollout, const struct audit *audit)
{
    const struct step *step = rollout_step(rollout, audit_target(audit));
    return step && step->state == STEP_UNDONE && step->is_failure &&
           rollout_fixes(rollout, PATCH_CHECK);
}

/* By the newest rollout that is at work on the host or has failed there. */
static const char *install_state(const struct core *core, const struct audit *audit)
{
    const struct index *rollouts = core_rollouts(core);
    for (size_t i = rollouts->count; audit->status != STATUS_IN_SYNC && i-- > 0;) {
        const struct step *step = patching_step(index_at(rollouts, i), audit);
        if (step && (step->state == STEP_RUNNING || step->state == STEP_FAILED))
            return step->state == STEP_RUNNING ? "installing" : "install-failed";
        if (was_backed_out(index_at(rollouts, i), audit))
            return "install-failed";
    }
    return "idle";
}

static bool requires_reboot(const struct audit *audit)
{
    if (!binding_spec(audit->binding) || !facts_value(&audit->facts))
        return false;
    json_t *work = patch_kind.fix_input(binding_spec(audit->binding), facts_value(&audit->facts));
    bool required = patch_kind.fix_reboots(work);
    json_decref(work);
    return required;
}

/* The last of the releases that a StarlingX subcloud lists; an agent has none. */
static json_t *release_of(const struct audit *audit)
{
    json_t *releases = json_object_get(facts_value(&audit->facts), "releases");
    const char *raw = json_string_value(json_array_get(releases, json_array_size(releases) - 1));
    struct phrase release;
    if (raw)
        text_clean(release.text, sizeof(release.text), raw, strlen(raw));
    return json_text(raw ? release.text : NULL);
}

static const char *address_of(const struct audit *audit)
{
    const struct host *host = audit->host;
    if (!host)
        return audit->subcloud->spec.address;
    return host->spec.address || !host->link ? host->spec.address : host->link->peer;
}

json_t *patch_host_view(const struct core *core, const struct audit *audit)
{
    struct explanation explanation;
    audit_explain(audit, core_now(core), &explanation);
    const char *subcloud = audit->subcloud->name, *state = install_state(core, audit);
    json_t *view = json_object();
    json_put(view, "hostname",
             audit->host ? json_sprintf("%s/%s", subcloud, audit->host->name)
                         : json_text(subcloud));
    json_put_text(view, "subcloud", subcloud);
    json_put_text(view, "ip", address_of(audit));
    json_put_flag(view, "patch_current", audit->status == STATUS_IN_SYNC);
    json_put_flag(view, "patch_failed", text_equal(state, "install-failed"));
    json_put_flag(view, "interim_state", audit->status == STATUS_UNKNOWN);
    json_put_flag(view, "requires_reboot", requires_reboot(audit));
    json_put(view, "sw_version", release_of(audit));
    json_put_text(view, "state", state);
    json_put_text(view, "status", status_names[audit->status]);
    json_put_text(view, "reason", explanation.reason);
    return view;
}
