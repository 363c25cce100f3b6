#include "core/rollout/step_commit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/model/state.h"
#include "core/rollout/baseline.h"
#include "core/rollout/fix.h"
#include "core/rollout/step_end.h"
#include "core/rollout/step_lease.h"
#include "core/rollout/target.h"

#define UNSAVED_BYTES_MAX 300 /* The agent chooses the text, so a longer one is cut short. */

static char *random_id(struct core *core)
{
    uint64_t high = rng_next(&core->rng), low = rng_next(&core->rng);
    return xasprintf("%016" PRIx64 "%016" PRIx64, high, low);
}

static void open_trial(struct core *core, struct step *step, const struct target *target)
{
    struct trial *trial = &step->trial;
    trial->id = random_id(core);
    xstrset(&trial->unsaved, trial->changed ? "an earlier fix of its step saved no copies" : NULL);
    free(step->lease.error);
    step->lease = (struct step_lease){.confirmed_ms = core->now.mono_ms};
    if (target->host && step->lane->rollout->stored.mode == FIX_MODE_WHOLE)
        baseline_take(step, target);
}

void step_commit_fix(struct core *core, struct step *step, const struct target *target,
                     enum stage stage)
{
    struct trial *trial = &step->trial;
    if (!trial->id)
        open_trial(core, step, target);
    if (!step_is_undoing(step))
        xstrset(&trial->pin, step->stored.pin);
    if (stage == STAGE_CHECK && target->host && !target_can_undo(target))
        xstrset(&trial->unsaved, "its agent was too old to save copies");
    step->stage = stage;
    step->activity = ACTIVITY_COMMITTING;

    char *fix_id = random_id(core);
    int64_t fix_ms = step_fix_timeout_ms(step, target) + STEP_MARGIN_MS;
    json_t *record = json_pack("{ss sI sb}", "fix_id", fix_id, "fix_ms", (json_int_t)fix_ms,
                               "on_trial", step->fixed);
    free(fix_id);
    enum reboot reboot = stage == STAGE_CHECK ? step_fix_reboot(step, target) : REBOOT_NEVER;
    if (reboot != REBOOT_NEVER)
        json_put_text(record, "fix_reboot", reboot_names[reboot]);
    else if (stage == STAGE_CHECK && audit_fix_reboots(task_audit(target, step_task(step))))
        trial->rebooted = REBOOT_ALWAYS; /* The fix does that by itself. */
    if (stage != STAGE_CHECK)
        json_put_text(record, "stage", stage_names[stage]);
    if (target->host)
        json_put_text(record, "boot_id", target->host->health.identity.boot_id);
    if (!step->stored.started_wall_ms)
        json_put_int(record, "started_wall_ms", core->now.wall_ms);
    step_propose_state(core, step, STEP_RUNNING, record);
}

static void note_change(struct step *step, const char *unsaved)
{
    struct trial *trial = &step->trial;
    trial->changed = true;
    trial->undo_ms = min_ms(trial->undo_ms + step->stored.fix_ms, DAY_MS);
    if (step->stored.fix_reboot > trial->reboot_due)
        trial->reboot_due = step->stored.fix_reboot;
    if (step_task(step))
        trial_note_fix(trial, step_task(step)->check);
    if (unsaved && !trial->unsaved) {
        char clean[UNSAVED_BYTES_MAX];
        text_clean(clean, sizeof(clean), unsaved, strlen(unsaved));
        trial->unsaved = xstrdup(clean);
    }
}

void step_note_fix_ran(struct core *core, struct step *step, const struct fix_result *result)
{
    const struct rollout_record *rollout = &step->lane->rollout->stored;
    struct trial *trial = &step->trial;
    step->fixed = true;
    step->fix_ticket = core->last_request;
    trial->leased |= step_takes_lease(step);
    if (trial->leased) {
        lease_restart(core, step);
        step->confirm_by_ms = core->now.mono_ms + rollout->policy.confirm_within_ms;
    }
    if (step->stage == STAGE_AFTER)
        trial->after_failed = !result || result->outcome != FIX_DONE;
    bool untouched = result && result->outcome == FIX_FAILED && result->untouched;
    if (untouched || rollout->mode != FIX_MODE_WHOLE)
        return;
    trial->after_due = step->stage != STAGE_AFTER;
    if (step->stage == STAGE_BEFORE || step->stage == STAGE_AFTER)
        trial->before_ran = step->stage == STAGE_BEFORE;
    if (step->stage == STAGE_CHECK)
        note_change(step, result ? result->unsaved : NULL);
    if (step->stage == STAGE_REBOOT) {
        trial->rebooted = trial->reboot_due;
        trial->reboot_due = REBOOT_NEVER;
        trial->undo_ms = min_ms(trial->undo_ms + step->stored.fix_ms, DAY_MS);
    }
}

void step_keep_output(struct step *step, const char *output)
{
    char clean[FIX_OUTPUT_BYTES_MAX + 4];
    size_t length = output ? strlen(output) : 0;
    size_t kept = length < FIX_OUTPUT_BYTES_MAX ? length : FIX_OUTPUT_BYTES_MAX;
    text_clean_lines(clean, sizeof(clean), kept ? output + length - kept : "", kept);
    xstrset(&step->output, *clean ? clean : NULL);
}
