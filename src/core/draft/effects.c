#include "core/draft/effects.h"

#include "core/audit/secrets.h"
#include "core/audit/status.h"
#include "core/draft/preview.h"
#include "core/model/state.h"
#include "core/rollout/fix.h"
#include "core/rollout/target.h"

struct effects {
    size_t reboots[REBOOT_ALWAYS + 1]; /* Hosts. */
    uint64_t download_bytes;
    json_t *unsized_files;
    json_t *cannot_undo;
    bool has_polled;
};

static void add_cannot_undo(struct effects *effects, const char *name, const char *why)
{
    if (json_array_size(effects->cannot_undo) < ROLLOUT_PREVIEW_STEPS_MAX)
        json_array_append_new(effects->cannot_undo,
                              json_pack("{so so}", "name", json_text(name), "why", json_text(why)));
}

static void add_unsized(struct effects *effects, const char *hash)
{
    json_put_int(effects->unsized_files, hash, json_get_int(effects->unsized_files, hash, 0) + 1);
}

static void add_download(struct effects *effects, const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    struct error ignored;
    json_t *bound =
        spec->fix || spec->phases ? NULL : audit_spec_in_full(audit, SECRETS_BY_NAME, &ignored);
    if (!bound)
        return;
    const char *unsized = NULL;
    json_t *facts =
        facts_bear_on(audit, audit->binding) ? audit_facts_for_fix(audit) : json_object();
    if (spec->kind->download_bytes)
        effects->download_bytes += spec->kind->download_bytes(bound, facts, &unsized);
    if (unsized)
        add_unsized(effects, unsized);
    json_t *hashes =
        spec->kind->unsized_downloads ? spec->kind->unsized_downloads(bound, facts) : NULL;
    for (size_t i = 0; i < json_array_size(hashes); i++)
        add_unsized(effects, json_string_value(json_array_get(hashes, i)));
    json_decref(hashes);
    json_decref(facts);
    json_decref(bound);
}

/* A check that is unknown may need its fix, so it counts. */
static void add_fixes(struct effects *effects, const struct rollout *draft,
                      const struct target *target)
{
    enum reboot reboot = REBOOT_NEVER;
    for (size_t i = 0; i < draft->task_count; i++) {
        const struct audit *audit =
            draft->tasks[i].phase == 0 ? task_audit(target, &draft->tasks[i]) : NULL;
        if (!audit || (audit->status == STATUS_IN_SYNC && !draft->stored.force))
            continue;
        enum reboot own = audit_fix_reboots(audit) ? REBOOT_ALWAYS : audit->check->spec.reboot;
        reboot = own > reboot ? own : reboot;
        add_download(effects, audit);
    }
    effects->reboots[draft->stored.mode == FIX_MODE_WHOLE ? reboot : REBOOT_NEVER]++;
}

static void add_step(const struct core *core, struct effects *effects, const struct step *step)
{
    const struct rollout *draft = step->lane->rollout;
    const struct target *target = step_target(core, step);
    const struct step *source = draft->stored.undoes ? step_undo_source(core, step) : NULL;
    if (source && step->blocker == BLOCKER_NO_COPIES)
        add_cannot_undo(effects, step->label, step_why_no_undo(source));
    if (!target || step->state == STEP_SKIPPED)
        return;
    if (source) {
        effects->reboots[source->trial.rebooted]++;
        return;
    }
    if (target->host)
        add_fixes(effects, draft, target);
    effects->has_polled |= !target->host;
    if (draft->stored.mode != FIX_MODE_WHOLE)
        return;
    if (!target->host)
        add_cannot_undo(effects, step->label, "it is fixed through its own API");
    else if (target->host->link && !target_can_undo(target))
        add_cannot_undo(effects, step->label, "its agent is too old to save copies");
}

static void add_checks(const struct core *core, struct effects *effects,
                       const struct rollout *draft)
{
    for (size_t i = 0; i < json_array_size(draft->stored.checks); i++) {
        const struct check *check = index_find(
            &core->fleet.checks, json_string_value(json_array_get(draft->stored.checks, i)));
        const char *why = check_spec_why_no_undo(&check->spec);
        if (why)
            add_cannot_undo(effects, check->name, why);
    }
}

void effects_describe(const struct core *core, const struct rollout *draft, json_t *preview,
                      json_t *notes)
{
    const struct policy *policy = &draft->stored.policy;
    struct effects effects = {.unsized_files = json_object(), .cannot_undo = json_array()};
    if (!draft->stored.undoes && draft->stored.mode == FIX_MODE_WHOLE)
        add_checks(core, &effects, draft);
    INDEX_FOREACH(const struct lane, lane, &draft->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps)
            add_step(core, &effects, step);
    }
    json_put_int(preview, "reboots", (int64_t)effects.reboots[REBOOT_ALWAYS]);
    json_put_int(preview, "reboots_if_needed", (int64_t)effects.reboots[REBOOT_IF_NEEDED]);
    json_put_int(preview, "download_bytes", (int64_t)effects.download_bytes);
    json_put(preview, "unsized_files", effects.unsized_files);
    json_put(preview, "cannot_undo", effects.cannot_undo);
    if (effects.has_polled && (policy->before || policy->after || policy->min_available))
        json_array_append_new(notes,
                              json_string("hooks and min_available do not apply to subclouds "
                                          "that are fixed through their own API"));
}
