#include "core/rollout/baseline.h"

#include "core/audit/schedule.h"
#include "core/audit/status.h"
#include "core/rollout/fix.h"
#include "core/rollout/gate.h"
#include "core/rollout/pin.h"
#include "core/rollout/target.h"

void baseline_request(struct core *core, const struct step *step, const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    for (size_t i = step->position + 1; i < rollout->task_count; i++) {
        struct audit *audit = task_audit(target, &rollout->tasks[i]);
        if (audit && rollout->tasks[i].phase == 0)
            audit_soon(core, audit);
    }
}

bool baseline_is_ready(const struct step *step, const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    for (size_t i = step->position; i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        if (audit && !audit_is_answered(audit, step->fix_ticket))
            return false;
    }
    return true;
}

/* Of the part of an audit's facts that an undo brings back. */
struct restorable {
    uint64_t hash; /* 0 if there is no such part. */
    size_t members;
};

static struct restorable restorable_of(const struct audit *audit)
{
    const struct check_kind *kind = binding_kind(audit->binding);
    if (!kind->restorable_facts)
        return (struct restorable){facts_hash(&audit->facts), 0};
    json_t *part = kind->restorable_facts(binding_spec(audit->binding), facts_value(&audit->facts));
    json_t *wrapped = part ? json_pack("[o]", part) : NULL;
    struct restorable restorable = {wrapped ? json_hash(wrapped) : 0, json_object_size(part)};
    json_decref(wrapped);
    return restorable;
}

static void add_check(json_t *checks, const struct audit *audit)
{
    const json_t *undo = audit->check->spec.undo;
    bool stays = undo && json_array_size(undo) == 0;
    if (stays || !facts_bear_on(audit, audit->binding))
        return;
    struct restorable restorable = restorable_of(audit);
    if (restorable.hash)
        json_put(checks, audit->name,
                 json_pack("{ss ss ss sI sO*}", "input", pin_text(audit->binding->input_hash).text,
                           "spec", pin_text(audit->binding->spec_hash).text, "facts",
                           pin_text(restorable.hash).text, "members",
                           (json_int_t)restorable.members, "concealed",
                           facts_are_concealed(&audit->facts) ? json_true() : NULL));
}

void baseline_take(struct step *step, const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    json_t *checks = json_object();
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        if (audit)
            add_check(checks, audit);
    }
    json_decref(step->trial.baseline);
    step->trial.baseline = json_pack("{so so*}", "checks", checks, "closed_gates",
                                     gates_not_known_open(rollout, target));
}

/* The audit of a check that was fixed. NULL if the check is gone, now looks at something else, or
 * has had its digests keyed since; the agent's word is then all that there is. */
static struct audit *comparable_audit(const struct step *step, const struct target *target,
                                      const char *check, const json_t *entry)
{
    struct audit *audit =
        json_list_has(step->trial.fixed_checks, check) ? index_find(&target->audits, check) : NULL;
    bool same =
        audit &&
        text_equal(pin_text(audit->binding->input_hash).text, json_get_text(entry, "input")) &&
        (binding_key(audit->binding) != NULL) == json_get_flag(entry, "concealed");
    return same ? audit : NULL;
}

int64_t baseline_require_fresh(struct core *core, const struct step *step,
                               const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    int64_t due_ms = 0;
    for (size_t i = 0; i < rollout->task_count; i++) {
        struct audit *audit = index_find(&target->audits, rollout->tasks[i].check);
        if (!audit || rollout->tasks[i].phase > 0)
            continue;
        audit_require_fresh(core, audit);
        due_ms = max_ms(due_ms, step_answer_due_ms(core, audit));
    }
    return due_ms;
}

/* A spec that has changed may dictate more or less of the facts, which then cannot be compared. */
static bool is_unlike(const struct audit *audit, const json_t *entry)
{
    struct restorable now = restorable_of(audit);
    bool same_part =
        text_equal(pin_text(audit->binding->spec_hash).text, json_get_text(entry, "spec")) ||
        (int64_t)now.members == json_get_int(entry, "members", 0);
    return same_part && !text_equal(pin_text(now.hash).text, json_get_text(entry, "facts"));
}

struct audit *baseline_compare(const struct step *step, const struct target *target, bool *differs)
{
    struct audit *unseen = NULL;
    const char *check;
    json_t *entry;
    json_object_foreach(json_object_get(step->trial.baseline, "checks"), check, entry) {
        struct audit *audit = comparable_audit(step, target, check, entry);
        if (audit && audit->facts.request <= step->ticket) {
            unseen = audit;
        } else if (audit && is_unlike(audit, entry)) {
            *differs = true;
            return audit;
        }
    }
    *differs = false;
    return unseen;
}

const json_t *baseline_closed_gates(const struct step *step)
{
    return json_object_get(step->trial.baseline, "closed_gates");
}
