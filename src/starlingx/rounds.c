/* The rounds of a fix (see stx.h): which step begins each, when the next one comes, and which
 * failures end them. */
#include <assert.h>
#include <stdlib.h>

#include "base/rng.h"
#include "starlingx/fixes/fixes.h"
#include "starlingx/strategy/strategy.h"
#include "starlingx/stx.h"
#include "sys/clock.h"

/* The pause between rounds doubles while nothing changes, up to PAUSE_MAX_MS. */
#define PAUSE_FIRST_MS 250
#define PAUSE_MAX_MS (10 * SECOND_MS)

/* Before a strategy exists the subcloud has no reason to be away, so this many failed rounds in a
 * row fail the fix. */
#define FAILED_ROUNDS_MAX 10

/* The round after fix_timeout must end within the further 10 s that the core waits. */
#define OVERDUE_ROUND_MS (5 * SECOND_MS)

#define LEFT_ALONE "its strategy is left as it is"

static const struct {
    const char *kind;
    stx_step *start;
} fixes[] = {
    {"dc-cert", fix_certificate},
    {"kube-rootca", fix_kube_rootca},
    {"kubernetes", fix_kubernetes},
    {"patch", fix_patches},
};

struct stx_fix *stx_fix_new(const struct polled_fix_order *order)
{
    struct stx_fix *fix = NEW(struct stx_fix);
    *fix = (struct stx_fix){
        .order = polled_fix_order_copy(order),
        .abort = order->aborted,
        .settings = json_object(),
        .claim = order->resumed ? CLAIM_RESUMED : CLAIM_NONE,
        .may_have_changed = order->resumed,
        .deadline_ms = clock_mono_ms() + order->timeout_ms,
    };
    return fix;
}

bool stx_fix_update(struct stx_fix *fix, const char *id, bool aborted)
{
    if (!text_equal(fix->order.id, id))
        return false;
    fix->abort = aborted;
    fix->idle_rounds = 0;
    return true;
}

const char *stx_fix_id(const struct stx_fix *fix)
{
    return fix->order.id;
}

char *stx_fix_progress(const struct stx_fix *fix)
{
    const char *progress = fix->progress ? fix->progress : "";
    return fix->percent ? xasprintf("%s (%d%%)", progress, fix->percent) : xstrdup(progress);
}

void stx_fix_free(struct stx_fix *fix)
{
    if (!fix)
        return;
    polled_fix_order_fini(&fix->order);
    json_decref(fix->settings);
    free(fix->last_write);
    free(fix->delivered);
    free(fix->uuid);
    free(fix->progress);
    free(fix);
}

/* An abort may come at any point of a round, so every write is put to this test as it leaves. */
static bool may_send_write(struct stx_op *op)
{
    struct stx_fix *fix = op->fix;
    if (!fix->abort || op->request.despite_abort) {
        fix->may_have_changed |= op->request.service != SERVICE_VIM;
        return true;
    }
    if (fix->claim == CLAIM_SENT || fix->claim == CLAIM_OURS) {
        fix->follow_up_was_stopped = fix->once_gone != NULL;
        fix_wait(op, "its strategy is to be called off");
    } else {
        fix_call_off(op, NO_STRATEGY);
    }
    return false;
}

static void begin_round(struct stx_op *op)
{
    const struct stx_fix *fix = op->fix;
    size_t row = 0;
    while (row < ARRAY_LEN(fixes) && !text_equal(fixes[row].kind, fix->order.kind))
        row++;
    assert(row < ARRAY_LEN(fixes)); /* Or its kind would not have CHECK_FIXED_THROUGH_API. */
    op->may_send_write = may_send_write;
    if (fix->overdue)
        strategy_stop_overdue(op);
    else if (fix->abort && fix->claim == CLAIM_NONE && !fix->delivered)
        fix_call_off(op, NO_STRATEGY); /* Even if the subcloud does not answer. */
    else if (clock_mono_ms() >= fix->deadline_ms)
        stx_op_fail(op, "no time is left");
    else
        fixes[row].start(op);
}

struct probe_run *stx_fix_start_round(const struct stx_caller *caller, struct stx_fix *fix)
{
    int64_t left_ms = fix->deadline_ms + (fix->overdue ? OVERDUE_ROUND_MS : 0) - clock_mono_ms();
    fix->percent = 0;
    return stx_op_start(caller, begin_round, NULL, fix, max_ms(left_ms, 1));
}

/* Once a strategy may be running the subcloud reboots, and its services answer anything. A new
 * certificate restarts them too. */
static bool is_worth_another_round(const struct stx_fix *fix, const struct error *err)
{
    if (err->kind == ERROR_CONFLICT || err->kind == ERROR_DENIED || err->kind == ERROR_NOT_FOUND)
        return false;
    return fix->claim != CLAIM_NONE || fix->delivered ||
           (err->kind == ERROR_UNAVAILABLE && fix->failed_rounds < FAILED_ROUNDS_MAX);
}

static void give_up(struct stx_fix *fix, const char *what, const char *why)
{
    if (fix->claim == CLAIM_NONE)
        error_set(&fix->error, "%s%.500s", what, why);
    else
        error_set(&fix->error, "%s%.500s; %s", what, why, fix->overdue ? fix->overdue : LEFT_ALONE);
    fix->ended = true;
    fix->outcome = FIX_FAILED;
}

/* The step is about to lose its slot, and VIM would go on rebooting hosts without one. So a fix
 * with a strategy gets one more round, to stop that. */
static void run_out_of_time(struct stx_fix *fix, const struct probe_run_outcome *outcome)
{
    if (!fix->progress)
        xstrset(&fix->progress, outcome->err.text);
    if (!fix->overdue && fix->claim != CLAIM_NONE && fix->has_settings)
        fix->overdue = LEFT_ALONE;
    else
        give_up(fix, "it did not end within fix_timeout; the last news was: ", fix->progress);
}

/* Several rounds fit in the check's retry_max, which bounds how late a recovery is noticed. */
static int64_t next_pause_ms(struct stx_fix *fix)
{
    int64_t share_ms = fix->order.retry_max_ms / 4;
    int64_t longest_ms = max_ms(min_ms(PAUSE_MAX_MS, share_ms), PAUSE_FIRST_MS);
    return backoff_ms(PAUSE_FIRST_MS, longest_ms, ++fix->idle_rounds);
}

int64_t stx_fix_end_round(struct stx_fix *fix, const struct probe_run_outcome *outcome,
                          struct fix_result *result)
{
    int64_t left_ms = fix->deadline_ms - clock_mono_ms();
    fix->failed_rounds = outcome->facts ? 0 : fix->failed_rounds + 1;
    if (!fix->ended && left_ms <= 0)
        run_out_of_time(fix, outcome);
    else if (!fix->ended && !outcome->facts && !is_worth_another_round(fix, &outcome->err))
        give_up(fix, "", outcome->err.text);
    else if (!outcome->facts)
        xstrset(&fix->progress, outcome->err.text);
    if (!fix->ended)
        return min_ms(next_pause_ms(fix), max_ms(left_ms, 0));
    bool has_words = fix->outcome == FIX_FAILED || fix->outcome == FIX_ABORTED;
    *result = (struct fix_result){.id = stx_fix_id(fix),
                                  .outcome = fix->outcome,
                                  .error = has_words ? fix->error.text : NULL};
    return NEVER;
}
