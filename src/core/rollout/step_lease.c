#include "core/rollout/step_lease.h"

#include <string.h>

#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/fix.h"

/* A lease is renewed this often in its length, so that it outlasts an outage of most of that. */
#define RENEWALS_PER_LEASE 4
#define RENEW_MAX_MS (30 * SECOND_MS)
#define REPEAT_MAX_MS (5 * SECOND_MS) /* For a request that has had no answer. */

#define ERROR_BYTES_MAX 512 /* The agent chooses the text, so a longer one is cut short. */

static int64_t length_ms(const struct step *step)
{
    return step->lane->rollout->stored.policy.confirm_within_ms;
}

static void ask_within(const struct core *core, struct step *step, int64_t longest_ms)
{
    step->lease.ask_ms =
        core->now.mono_ms + min_ms(length_ms(step) / RENEWALS_PER_LEASE, longest_ms);
}

/* A lease stands still during a fix. */
static bool is_running_down(const struct step *step)
{
    return step->trial.leased && step->activity != ACTIVITY_FIXING &&
           step->lease.news == LEASE_RENEWED;
}

/* A host that has failed is left to rescue itself, in case our undo cannot reach it in time. One
 * that was only called off is well, and can wait for its turn. */
static bool is_worth_renewing(const struct step *step)
{
    enum trial_end end = step->trial.end;
    return end == TRIAL_GOES_ON ||
           (end == TRIAL_CALLED_OFF && !step_is_over(step) && !step->lease.left_to_run_out);
}

int64_t lease_tend(struct core *core, struct step *step, const struct target *target)
{
    struct step_lease *lease = &step->lease;
    const struct link *link = target && target->host ? target->host->link : NULL;
    if (!link || !is_running_down(step) || !is_worth_renewing(step))
        return NEVER;
    if (core->now.mono_ms >= lease->ask_ms || link->id != lease->asked_link) {
        lease->asked_link = link->id;
        ask_within(core, step, REPEAT_MAX_MS);
        actions_push(&core->actions, (struct action){.type = ACTION_LEASE,
                                                     .link = link->id,
                                                     .lease.step = xstrdup(step->trial.id),
                                                     .lease.keep = lease->keep_sent});
    }
    return lease->ask_ms;
}

static bool follows_outage(const struct core *core, const struct step *step)
{
    const struct awake_clock *awake = &core->awake;
    return step->lease.after_outage || (awake->stalled_ms > step->lease.confirmed_ms &&
                                        awake->stall_length_ms >= length_ms(step) / 2);
}

bool lease_blames_outage(const struct core *core, const struct step *step)
{
    return step->trial.leased && (follows_outage(core, step) || core->isolation.active);
}

/* The fix may have ended long before we heard of it. */
void lease_restart(const struct core *core, struct step *step)
{
    struct step_lease *lease = &step->lease;
    lease->proven = lease->keep_sent = false;
    lease->after_outage = follows_outage(core, step);
    lease->confirmed_ms = core->now.mono_ms;
    lease->asked_link = step->asked_link;
    if (!lease_has_run_out(step))
        lease->news = LEASE_RENEWED;
    ask_within(core, step, REPEAT_MAX_MS);
}

void lease_renew_now(struct step *step)
{
    step->lease.ask_ms = 0;
}

void lease_keep(struct step *step)
{
    step->lease.keep_sent = true;
    step->lease.ask_ms = 0;
}

bool lease_is_proven(const struct step *step)
{
    return !step->trial.leased || step->lease.proven || step->lease.news == LEASE_KEPT;
}

bool lease_has_run_out(const struct step *step)
{
    return step->lease.news >= LEASE_UNDOING;
}

int64_t lease_ends_ms(const struct step *step)
{
    return is_running_down(step) ? step->lease.confirmed_ms + length_ms(step) + STEP_MARGIN_MS
                                 : NEVER;
}

/* What is read just after a stall may be as old as the stall. */
static void note_renewal(const struct core *core, struct step *step)
{
    struct step_lease *lease = &step->lease;
    lease->proven = true;
    lease->after_outage =
        follows_outage(core, step) && core->now.mono_ms < core->awake.stalled_ms + SECOND_MS;
    lease->confirmed_ms = core->now.mono_ms;
    if (!lease->keep_sent)
        ask_within(core, step, RENEW_MAX_MS);
}

static void note_own_undo(const struct core *core, struct step *step)
{
    int64_t takes_ms = step->trial.undo_ms + 2 * step->lane->rollout->stored.hook_timeout_ms;
    step->lease.undo_ends_ms = step_word_due_ms(core, step) + takes_ms;
    if (step->activity == ACTIVITY_UNDOING)
        step->deadline_ms = max_ms(step->deadline_ms, step->lease.undo_ends_ms);
}

void lease_take_report(struct core *core, struct step *step, const struct lease_report *report)
{
    struct step_lease *lease = &step->lease;
    if (!step->trial.id || !text_equal(report->step, step->trial.id))
        return;
    mark_step_dirty(core, step);
    if (report->news == LEASE_RENEWED) {
        note_renewal(core, step);
        return;
    }
    if (report->news == LEASE_UNDOING && lease->news != LEASE_UNDOING)
        note_own_undo(core, step);
    lease->news = report->news;
    mark_neighbours_dirty(core, step);
    char error[ERROR_BYTES_MAX];
    const char *given = report->error ? report->error : "no reason was given";
    text_clean(error, sizeof(error), given, strlen(given));
    xstrset(&lease->error, report->news == LEASE_UNDO_FAILED ? error : NULL);
}
