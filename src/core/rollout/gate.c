#include "core/rollout/gate.h"

#include "core/audit/schedule.h"
#include "core/rollout/fix.h"
#include "core/rollout/target.h"

/* Visit the audits that decide one gate for the target. Returns whether there are any. */
static bool visit_gate(const struct target *target, const char *gate, gate_visitor *visit,
                       void *context)
{
    struct audit *audit = index_find(&target->audits, gate);
    if (!audit)
        audit = index_find(&target->subcloud->target.audits, gate);
    if (audit) {
        visit(context, audit);
        return true;
    }
    INDEX_FOREACH(const struct host, other, &target->subcloud->hosts) {
        audit = index_find(&other->target.audits, gate);
        if (audit)
            visit(context, audit);
    }
    return index_find(&target->subcloud->rollups, gate) != NULL;
}

/* Visit the audits of every gate. Returns a gate that has no audit, or NULL. */
static const char *visit_gates(const struct rollout *rollout, const struct target *target,
                               gate_visitor *visit, void *context)
{
    const char *missing = NULL;
    for (size_t i = 0; i < json_array_size(rollout->stored.policy.gates); i++) {
        const char *gate = json_string_value(json_array_get(rollout->stored.policy.gates, i));
        if (!visit_gate(target, gate, visit, context))
            missing = gate;
    }
    return missing;
}

bool gates_are_elsewhere(const struct rollout *rollout, const struct target *target)
{
    const json_t *gates = rollout->stored.policy.gates;
    for (size_t i = 0; i < json_array_size(gates); i++) {
        if (!index_find(&target->audits, json_string_value(json_array_get(gates, i))))
            return true;
    }
    return false;
}

struct look {
    struct gates gates;
    const json_t *excused;
};

static void note_closed(void *context, struct audit *audit)
{
    struct look *look = context;
    if (!look->gates.closed && audit->status != STATUS_IN_SYNC &&
        !json_list_has(look->excused, audit->name))
        look->gates.closed = audit;
}

struct gates gates_look(const struct rollout *rollout, const struct target *target,
                        const json_t *excused)
{
    struct look look = {.excused = excused};
    const char *missing = visit_gates(rollout, target, note_closed, &look);
    return (struct gates){look.gates.closed, missing};
}

static void list_unless_open(void *list, struct audit *audit)
{
    if (audit->conclusive != STATUS_IN_SYNC && !json_list_has(list, audit->name))
        json_array_append_new(list, json_string(audit->name));
}

json_t *gates_not_known_open(const struct rollout *rollout, const struct target *target)
{
    json_t *list = json_array();
    visit_gates(rollout, target, list_unless_open, list);
    if (json_array_size(list) == 0)
        json_set_ref(&list, NULL);
    return list;
}

static void require_fresh(void *core, struct audit *audit)
{
    audit_require_fresh(core, audit);
}

void gates_require_fresh(struct core *core, const struct rollout *rollout,
                         const struct target *target)
{
    visit_gates(rollout, target, require_fresh, core);
}

static void audit_if_closed(void *context, struct audit *audit)
{
    struct core *core = context;
    if (audit->status != STATUS_IN_SYNC && !audit->pending.request)
        audit_soon(core, audit);
}

void gates_audit_closed(struct core *core, const struct rollout *rollout,
                        const struct target *target)
{
    visit_gates(rollout, target, audit_if_closed, core);
}

/* The audit of the check that starts at `position`, if the step must see it in sync. */
static struct audit *own_audit(const struct step *step, const struct target *target,
                               size_t position)
{
    const struct rollout *rollout = step->lane->rollout;
    bool expects_verdict = rollout->stored.mode == FIX_MODE_WHOLE;
    if (!expects_verdict || rollout->tasks[position].phase > 0)
        return NULL;
    return task_audit(target, &rollout->tasks[position]);
}

int64_t step_require_fresh_checks(struct core *core, const struct step *step,
                                  const struct target *target)
{
    int64_t due_ms = 0;
    for (size_t i = 0; i < step->position; i++) {
        struct audit *audit = own_audit(step, target, i);
        if (!audit || audit->facts.request > step->fix_ticket)
            continue;
        if (audit->fresh_after < step->fix_ticket)
            audit_require_fresh(core, audit);
        due_ms = max_ms(due_ms, step_answer_due_ms(core, audit));
    }
    return due_ms;
}

struct audit *step_unconfirmed_check(const struct step *step, const struct target *target)
{
    struct audit *found = NULL;
    if (step_task(step))
        return NULL;
    for (size_t i = 0; i < step->position; i++) {
        struct audit *audit = own_audit(step, target, i);
        if (audit && audit->status > (found ? found->status : STATUS_IN_SYNC))
            found = audit;
    }
    return found;
}

const char *step_visit_evidence(const struct step *step, const struct target *target,
                                gate_visitor *visit, void *context)
{
    for (size_t i = 0; i < step->lane->rollout->task_count; i++) {
        struct audit *audit = own_audit(step, target, i);
        if (audit)
            visit(context, audit);
    }
    return visit_gates(step->lane->rollout, target, visit, context);
}
