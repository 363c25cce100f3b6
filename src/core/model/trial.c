#include "core/model/trial.h"

#include <stdlib.h>

static const char *const end_names[] = {"", "failed", "lapsed", "called-off", NULL};

/* Most members of most trials have their default, and there is a record for every host. */
static void put_if_set(json_t *json, const char *key, bool flag)
{
    if (flag)
        json_put_flag(json, key, true);
}

json_t *trial_encode(const struct trial *trial)
{
    if (!trial->id && trial->end == TRIAL_GOES_ON && !trial->changed && !trial->after_failed)
        return NULL;
    json_t *json = json_pack(
        "{ss* sI sI ss* ss* sI sO* ss* ss* ss*}", "id", trial->id, "wave", (json_int_t)trial->wave,
        "generation", (json_int_t)trial->generation, "pin", trial->pin, "unsaved", trial->unsaved,
        "undo_ms", (json_int_t)trial->undo_ms, "baseline", trial->baseline, "end",
        trial->end ? end_names[trial->end] : NULL, "why", trial->why, "reboot_due",
        trial->reboot_due ? reboot_names[trial->reboot_due] : NULL);
    if (trial->rebooted)
        json_put_text(json, "rebooted", reboot_names[trial->rebooted]);
    if (trial->fixed_checks)
        json_object_set(json, "fixed_checks", trial->fixed_checks);
    put_if_set(json, "undo_declined", trial->undo_declined);
    put_if_set(json, "changed", trial->changed);
    put_if_set(json, "before_ran", trial->before_ran);
    put_if_set(json, "after_due", trial->after_due);
    put_if_set(json, "after_failed", trial->after_failed);
    put_if_set(json, "leased", trial->leased);
    put_if_set(json, "forgiven", trial->forgiven);
    put_if_set(json, "undo_due", trial->undo_due);
    put_if_set(json, "undone", trial->undone);
    put_if_set(json, "undo_failed", trial->undo_failed);
    return json;
}

void trial_decode(struct trial *trial, json_t *step_record)
{
    json_t *json = json_object_get(step_record, "trial");
    int end = text_find(end_names, json_get_text_or(json, "end", ""));
    trial_fini(trial);
    *trial = (struct trial){
        .id = xstrdup(json_get_text(json, "id")),
        .wave = (size_t)json_get_int(json, "wave", 0),
        .generation = (size_t)json_get_int(json, "generation", 0),
        .pin = xstrdup(json_get_text(json, "pin")),
        /* The first release stored no trial. */
        .changed = json ? json_get_flag(json, "changed") : json_get_flag(step_record, "touched"),
        .before_ran = json_get_flag(json, "before_ran"),
        .after_due = json_get_flag(json, "after_due"),
        .after_failed = json_get_flag(json, "after_failed"),
        .reboot_due = reboot_decode(json_object_get(json, "reboot_due")),
        .rebooted = reboot_decode(json_object_get(json, "rebooted")),
        .fixed_checks = json_incref(json_object_get(json, "fixed_checks")),
        .undo_declined = json_get_flag(json, "undo_declined"),
        .leased = json_get_flag(json, "leased"),
        .unsaved = xstrdup(json_get_text(json, "unsaved")),
        .undo_ms = json_get_int(json, "undo_ms", 0),
        .baseline = json_incref(json_object_get(json, "baseline")),
        .end = end < 0 ? TRIAL_FAILED : (enum trial_end)end,
        .why = xstrdup(json_get_text(json, "why")),
        .forgiven = json_get_flag(json, "forgiven"),
        .undo_due = json_get_flag(json, "undo_due"),
        .undone = json_get_flag(json, "undone"),
        .undo_failed = json_get_flag(json, "undo_failed"),
    };
}

void trial_fini(struct trial *trial)
{
    free(trial->id);
    free(trial->pin);
    free(trial->unsaved);
    free(trial->why);
    json_decref(trial->baseline);
    json_decref(trial->fixed_checks);
    *trial = (struct trial){0};
}

void trial_reopen(struct trial *trial, bool keeps_copies)
{
    if (!trial_left_change(trial)) {
        trial_fini(trial);
        return;
    }
    if (!keeps_copies)
        xstrset(&trial->id, NULL);
    xstrset(&trial->why, NULL);
    trial->end = TRIAL_GOES_ON;
    trial->after_due |= trial->after_failed;
    trial->leased = trial->forgiven = trial->undo_due = trial->undo_failed = false;
}

void trial_note_fix(struct trial *trial, const char *check)
{
    if (json_list_has(trial->fixed_checks, check))
        return;
    /* Records share the old list. */
    json_t *checks = trial->fixed_checks ? json_copy(trial->fixed_checks) : json_array();
    json_array_append_new(checks, json_string(check));
    json_decref(trial->fixed_checks);
    trial->fixed_checks = checks;
}

bool trial_left_change(const struct trial *trial)
{
    return trial->changed && !trial->undone;
}
