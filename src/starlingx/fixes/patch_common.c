#include "starlingx/fixes/patch_common.h"

#include <stdlib.h>

#include "checks/patch.h"
#include "checks/patch_cleanup.h"
#include "starlingx/strategy/strategy.h"

bool patch_fix_is_prestage(const struct stx_op *op)
{
    return op->fix->order.mode == FIX_MODE_PRESTAGE;
}

json_t *patch_fix_plan(struct stx_op *op, json_t *facts)
{
    json_t *spec = op->fix->order.spec, *plan = patch_kind.fix_input(spec, facts);
    json_object_update_new(plan, patch_cleanup(spec, facts));
    json_put(op->notes, "plan", plan);
    return plan;
}

bool patch_plan_changes_hosts(json_t *plan)
{
    return json_array_size(json_object_get(plan, "install")) > 0 ||
           json_array_size(json_object_get(plan, "remove")) > 0;
}

json_t *patch_first_in_state(json_t *entries, json_t *rows, const char *key, const char *state)
{
    size_t i;
    json_t *entry;
    json_array_foreach(entries, i, entry) {
        json_t *row = json_object_get(rows, json_get_text(entry, "id"));
        if (state ? text_equal(json_get_text(row, key), state) : !row)
            return entry;
    }
    return NULL;
}

bool patch_fix_last_wrote(const struct stx_op *op, const char *verb, const char *id)
{
    char *words = xasprintf("%s %s", verb, id);
    bool same = text_equal(op->fix->last_write, words);
    free(words);
    return same;
}

/* When sw-patch skips a patch, it tells why only in `info`. */
static void note_write(struct stx_op *op)
{
    xstrset(&op->fix->last_write, json_get_text(op->notes, "write"));
    json_put_text(op->notes, "answer", json_get_text(op->reply, "info"));
}

static void prepare_again(struct stx_op *op)
{
    note_write(op);
    op->fix->prepare(op);
}

static void follow_up_again(struct stx_op *op)
{
    note_write(op);
    op->fix->follow_up(op);
}

void patch_fix_write(struct stx_op *op, enum patch_fix_stage stage, const char *verb,
                     const char *id, struct stx_request request)
{
    const char *answer = json_get_text_or(op->notes, "answer", "");
    if (patch_fix_last_wrote(op, verb, id)) {
        fix_fail(op, "it agreed to %s the patch %s, but did not; %s%.300s", verb, id,
                 *answer ? "it said: " : "try that on the subcloud", answer);
        return;
    }
    json_put(op->notes, "write", json_sprintf("%s %s", verb, id));
    stx_op_send(op, request, stage == STAGE_PREPARE ? prepare_again : follow_up_again);
}

static bool affects_management(json_t *alarm)
{
    return text_equal(json_get_text(alarm, "mgmt_affecting"), "True");
}

json_t *patch_fix_find_alarm(const struct stx_op *op, const char *const *passed_over)
{
    json_t *options = op->fix->order.options, *alarm;
    bool strict = text_equal(json_get_text(options, "alarm_restrictions"), "strict");
    size_t i;
    json_array_foreach(op->reply, i, alarm) {
        if ((strict || affects_management(alarm)) &&
            text_find(passed_over, json_get_text(alarm, "alarm_id")) < 0)
            return alarm;
    }
    return NULL;
}

void patch_fix_fail_for_alarm(struct stx_op *op, json_t *alarm)
{
    fix_fail(op, "%s alarm %.20s: %.300s",
             affects_management(alarm) ? "it has the management-affecting"
                                       : "alarm restrictions are strict, and it has the",
             json_get_text_or(alarm, "alarm_id", ""), json_get_text_or(alarm, "reason_text", ""));
}

void patch_fix_begin(struct stx_op *op, const char *strategy)
{
    op->fix->strategy = strategy;
    json_put_text(op->fix->settings, "controller-apply-type", "serial");
    (patch_fix_is_prestage(op) ? fix_without_strategy : strategy_drive)(op);
}
