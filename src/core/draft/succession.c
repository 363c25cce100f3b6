#include "core/draft/succession.h"

#include "core/model/state.h"
#include "core/rollout/min_available.h"
#include "core/rollout/pin.h"

static bool is_stopped(const struct rollout *rollout)
{
    return rollout->stored.superseded ? json_get_flag(rollout->stored.json, "was_stopped")
                                      : rollout->stored.paused || rollout->stored.aborted;
}

void succession_supersede(const struct core *core, const struct rollout *standing,
                          struct change *change)
{
    json_t *record = json_copy(standing->stored.json);
    json_put_flag(record, "was_stopped", is_stopped(standing));
    json_put_flag(record, "superseded", true);
    if (standing->state != ROLLOUT_COMPLETE || rollout_has_work_left(standing))
        rollout_put_abort(record, standing);
    size_t drained =
        rollout_has_open_failures(standing) ? rollout_count_left_drained(core, standing) : 0;
    if (drained > 0) {
        json_put_int(record, "drained", (int64_t)drained);
        json_put_int(record, "dismissed", (int64_t)(standing->counts[STEP_FAILED] - drained));
    }
    batch_put(&change->batch, record, ROLLOUT_KEY, standing->name);
}

void succession_dismiss_mended(const struct core *core, struct change *change)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all) {
        size_t drained = rollout->stored.drained, failed = rollout->counts[STEP_FAILED];
        if (drained == 0 || rollout_count_left_drained(core, rollout) > 0)
            continue;
        size_t dismissed = rollout->stored.dismissed + drained;
        json_t *record = json_copy(rollout->stored.json);
        json_object_del(record, "drained");
        json_put_int(record, "dismissed", (int64_t)(dismissed < failed ? dismissed : failed));
        batch_put(&change->batch, record, ROLLOUT_KEY, rollout->name);
    }
}

static const struct rollout *last_to_enforce(const struct core *core, const char *check)
{
    for (size_t i = core->rollouts.all.count; i-- > 0;) {
        const struct rollout *rollout = index_at(&core->rollouts.all, i);
        if (rollout->stored.enforces && rollout_fixes(rollout, check))
            return rollout;
    }
    return NULL;
}

/* A set that has only gained or lost a check has the same specs, so what was stopped stays so. */
void succession_inherit_stop(const struct core *core, struct rollout *draft)
{
    for (size_t i = 0; i < draft->task_count; i++) {
        const struct rollout *old = last_to_enforce(core, draft->tasks[i].check);
        if (old && is_stopped(old) && rollouts_agree(draft, old))
            json_put(draft->stored.json, "paused",
                     json_sprintf("rollout %s of the same spec was stopped", rollout_id(old)));
    }
}

bool succession_needs(const struct core *core, const struct rollout *rollout)
{
    return rollout->stored.superseded && (is_stopped(rollout) || rollout->failures > 0) &&
           rollout_has_a_present_spec(core, rollout);
}
