#include "starlingx/fixes/patch_common.h"

#include <stdlib.h>

#include "checks/patch.h"
#include "starlingx/probes/probes.h"

bool patch_fix_is_prestage(const struct errand *errand)
{
    return json_get_flag(errand->fix->order, "prestage");
}

json_t *patch_fix_plan(struct errand *errand, json_t *facts)
{
    json_t *spec = json_object_get(errand->fix->order, "spec"), *plan = patch_kind.fix(spec, facts);
    json_object_update_new(plan, patch_cleanup(spec, facts));
    json_put(errand->notes, "plan", plan);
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

bool patch_fix_last_wrote(const struct errand *errand, const char *verb, const char *id)
{
    char *words = xasprintf("%s %s", verb, id);
    bool same = text_equal(errand->fix->last_write, words);
    free(words);
    return same;
}

/* When sw-patch skips a patch, it tells why only in `info`. */
static void note_write(struct errand *errand)
{
    xstrset(&errand->fix->last_write, json_get_text(errand->notes, "write"));
    json_put_text(errand->notes, "answer", json_get_text(errand->reply, "info"));
}

static void prepare_again(struct errand *errand)
{
    note_write(errand);
    errand->fix->prepare(errand);
}

static void follow_up_again(struct errand *errand)
{
    note_write(errand);
    errand->fix->follow_up(errand);
}

void patch_fix_write(struct errand *errand, enum patch_fix_stage stage, const char *verb,
                     const char *id, struct question question)
{
    const char *answer = json_get_text_or(errand->notes, "answer", "");
    if (patch_fix_last_wrote(errand, verb, id)) {
        fix_fail(errand, "it agreed to %s the patch %s, but did not; %s%.300s", verb, id,
                 *answer ? "it said: " : "try that on the subcloud", answer);
        return;
    }
    json_put(errand->notes, "write", json_sprintf("%s %s", verb, id));
    errand_ask(errand, question, stage == STAGE_PREPARE ? prepare_again : follow_up_again);
}

static bool affects_management(json_t *alarm)
{
    return text_equal(json_get_text(alarm, "mgmt_affecting"), "True");
}

json_t *patch_fix_find_alarm(const struct errand *errand, const char *const *passed_over)
{
    json_t *options = json_object_get(errand->fix->order, "options"), *alarm;
    bool strict = text_equal(json_get_text(options, "alarm_restrictions"), "strict");
    size_t i;
    json_array_foreach(errand->reply, i, alarm) {
        if ((strict || affects_management(alarm)) &&
            text_find(passed_over, json_get_text(alarm, "alarm_id")) < 0)
            return alarm;
    }
    return NULL;
}

void patch_fix_fail_for_alarm(struct errand *errand, json_t *alarm)
{
    fix_fail(errand, "%s alarm %.20s: %.300s",
             affects_management(alarm) ? "it has the management-affecting"
                                       : "alarm restrictions are strict, and it has the",
             json_get_text_or(alarm, "alarm_id", ""), json_get_text_or(alarm, "reason_text", ""));
}

void patch_fix_begin(struct errand *errand, const char *strategy)
{
    errand->fix->strategy = strategy;
    json_put_text(errand->fix->settings, "controller-apply-type", "serial");
    (patch_fix_is_prestage(errand) ? fix_without_strategy : strategy_drive)(errand);
}

void fix_patches(struct errand *errand)
{
    if (json_get_flag(errand->fix->order, "finalize"))
        fix_close_deployment(errand);
    else
        choose_patch_service(errand, fix_with_sw_patch, fix_with_usm);
}
