#include "starlingx/strategy/strategy.h"

#include <stdlib.h>

#include "starlingx/strategy/other_types.h"
#include "starlingx/strategy/settings.h"
#include "starlingx/strategy/vim.h"

static void send_to_vim(struct stx_op *op, struct stx_request request, stx_step *next)
{
    vim_send(op, op->fix->strategy, request, next);
}

static void claim(struct stx_fix *fix, json_t *strategy)
{
    xstrset(&fix->uuid, json_get_text(strategy, "uuid"));
    fix->claim = fix->uuid ? CLAIM_OURS : fix->claim;
    fix->strategy_is_gone = false;
}

static bool is_ours(const struct stx_fix *fix, json_t *strategy)
{
    if (fix->claim == CLAIM_OURS)
        return text_equal(json_get_text(strategy, "uuid"), fix->uuid);
    return fix->claim != CLAIM_NONE && strategy_has_our_settings(fix, strategy);
}

static void created(struct stx_op *op)
{
    claim(op->fix, json_object_get(op->reply, "strategy"));
    fix_wait(op, "the strategy was created");
}

static void post_strategy(struct stx_op *op, json_t *body);

/* VIM takes `release` as a text up to release 12, and later as a list, and does not say which. It
 * checks a body's types before it acts, so nothing was made and the other form can be tried. */
static void not_created(struct stx_op *op)
{
    json_t *release = json_object_get(op->request.body, "release");
    if (op->status == HTTP_BAD_REQUEST && json_is_string(release)) {
        json_t *body = json_copy(op->request.body);
        json_put(body, "release", json_pack("[O]", release));
        json_put_text(op->notes, "first_refusal", op->failure.text);
        post_strategy(op, body);
        return;
    }
    const char *first_refusal = json_get_text(op->notes, "first_refusal");
    if (op->status == HTTP_BAD_REQUEST && first_refusal)
        error_prefix(&op->failure, "%.250s; and with `release` as a list", first_refusal);
    if (op->status / 100 == 4) /* After any other failure, VIM may have made it. */
        op->fix->claim = CLAIM_NONE;
    probe_run_fail(op->run, &op->failure);
}

/* Takes over `body`. */
static void post_strategy(struct stx_op *op, json_t *body)
{
    send_to_vim(op, (struct stx_request){.method = "POST", .body = body, .rescue = not_created},
                created);
}

void strategy_create(struct stx_op *op)
{
    op->fix->claim = CLAIM_SENT;
    post_strategy(op, strategy_settings(op->fix));
}

static void delete_ours(struct stx_op *op, stx_step *next)
{
    op->fix->once_gone = next;
    if (op->fix->claim == CLAIM_OURS && !op->fix->strategy_is_gone)
        vim_delete(op, op->fix->strategy, next);
    else
        next(op);
}

static void finish(struct stx_op *op)
{
    fix_end(op, FIX_DONE);
}

void strategy_finish(struct stx_op *op)
{
    delete_ours(op, finish);
}

static void start_anew(struct stx_op *op)
{
    op->fix->claim = CLAIM_NONE;
    op->fix->once_gone = NULL;
    op->fix->may_have_changed = true;
    fix_wait(op, "one strategy is done, and another is needed");
}

void strategy_repeat(struct stx_op *op)
{
    delete_ours(op, start_anew);
}

void strategy_skip(struct stx_op *op)
{
    (op->fix->follow_up ? op->fix->follow_up : strategy_finish)(op);
}

/* The reason of the first phase that failed, or NULL. The state does not tell: when applying fails,
 * VIM aborts by itself, and the strategy ends as "aborted". */
static const char *failure_of(json_t *strategy)
{
    static const char *const phases[] = {"build-phase", "apply-phase", "abort-phase"};
    static const char *const failures[] = {"failed", "timed-out", NULL};
    for (size_t i = 0; i < ARRAY_LEN(phases); i++) {
        json_t *phase = json_object_get(strategy, phases[i]);
        const char *reason = json_get_text_or(phase, "reason", "");
        if (text_find(failures, json_get_text(phase, "result")) >= 0)
            return *reason ? reason : "VIM gives no reason";
    }
    return NULL;
}

/* A strategy with nothing to do fails to build, for one of these reasons. */
static bool has_succeeded(json_t *strategy, const char *state)
{
    static const char *const nothing_to_do[] = {"no software patches need to be applied",
                                                "no sw-deployments patches need to be applied",
                                                NULL};
    return text_equal(state, "applied") || (text_equal(state, "build-failed") &&
                                            text_find(nothing_to_do, failure_of(strategy)) >= 0);
}

/* An abort lets the current step end, unlocks the hosts that VIM locked and starts the instances
 * that it stopped. It takes back no software, except Kubernetes on a single host. */
static const char *left_by_abort(const char *type)
{
    if (text_equal(type, "sw-patch"))
        return "the patches stay applied there, and some hosts may lack them";
    if (text_equal(type, "sw-upgrade"))
        return "nothing was rolled back, and a deployment that had begun stays open (see "
               "`software deploy show` there)";
    if (text_equal(type, "kube-upgrade"))
        return "an upgrade that had begun stays open (see `system kube-upgrade-show` there)";
    return "the hosts may trust the old root CA, the new one or both (see "
           "`system kube-rootca-update-show` there)";
}

static void end_as_aborted(struct stx_op *op)
{
    fix_end(op, FIX_ABORTED);
}

static void end_unapplied(struct stx_op *op)
{
    fix_call_off(op, "its strategy was deleted before it was applied");
}

static void take_success(struct stx_op *op)
{
    struct stx_fix *fix = op->fix;
    if (fix->follow_up_was_stopped) {
        error_set(&fix->error,
                  "the %s strategy had been applied, but the work after it was not "
                  "finished",
                  fix->strategy);
        delete_ours(op, end_as_aborted);
    } else {
        fix->once_gone = strategy_skip;
        strategy_skip(op);
    }
}

/* A failed strategy stays, for the operator to look at. The next fix of its type deletes it. */
static void take_bad_end(struct stx_op *op, json_t *strategy, const char *state)
{
    struct stx_fix *fix = op->fix;
    const char *failure = failure_of(strategy);
    bool was_aborted = text_equal(state, "aborted");
    if (was_aborted && !failure && fix->abort) {
        error_set(&fix->error, "VIM aborted the %s strategy; %s", fix->strategy,
                  left_by_abort(fix->strategy));
        delete_ours(op, end_as_aborted);
        return;
    }
    if (!failure)
        failure = was_aborted ? "someone aborted it there" : "VIM gives no reason";
    fix_fail(op, "the %s strategy ended as %s: %.400s%s", fix->strategy, state, failure,
             text_starts_with(state, "abort-") ? "; hosts may be left locked" : "");
}

static void started(struct stx_op *op)
{
    fix_wait(op, "the strategy was started");
}

static void apply_strategy(struct stx_op *op)
{
    send_to_vim(op,
                (struct stx_request){.method = "POST",
                                     .path = "/actions",
                                     .body = json_pack("{ss}", "action", "apply-all")},
                started);
}

static void abort_taken(struct stx_op *op)
{
    fix_wait(op, "VIM has taken the abort");
}

/* The strategy may have ended since we looked, and the newest VIM cannot be stopped in some of its
 * stages. So the next round looks, and asks again. */
static void abort_not_taken(struct stx_op *op)
{
    if (op->status)
        fix_wait(op, op->failure.text);
    else
        probe_run_fail(op->run, &op->failure);
}

/* Only for a strategy that was just seen applying: told a second time, VIM calls it aborted while
 * it is still at work on a host. */
static void abort_strategy(struct stx_op *op, stx_step *taken, stx_step *rescue)
{
    send_to_vim(op,
                (struct stx_request){.method = "POST",
                                     .path = "/actions",
                                     .body = json_pack("{ss}", "action", "abort"),
                                     .despite_abort = true,
                                     .rescue = rescue},
                taken);
}

/* The release or Kubernetes version, or NULL. A resumed fix knows only what VIM shows. */
static const char *goal_of(const struct stx_fix *fix, json_t *strategy)
{
    json_t *release = json_object_get(strategy, "release");
    const char *shown =
        json_string_value(json_is_array(release) ? json_array_get(release, 0) : release);
    return shown && *shown ? shown : json_get_text(fix->settings, "to-version");
}

static void wait_for_vim(struct stx_op *op, json_t *strategy, const char *state)
{
    struct stx_fix *fix = op->fix;
    const char *goal = goal_of(fix, strategy);
    int64_t percent = json_get_int(strategy, "current-phase-completion-percentage", 0);
    fix->percent = percent > 0 && percent <= 100 ? (int)percent : 0;
    char *progress = xasprintf("the %s strategy%s%.100s is %.40s", fix->strategy,
                               goal ? " for " : "", goal ? goal : "", state);
    fix_wait(op, progress);
    free(progress);
}

/* VIM can neither abort nor delete a strategy that it is building, so an abort waits for that. */
static void follow(struct stx_op *op, json_t *strategy, const char *state)
{
    struct stx_fix *fix = op->fix;
    claim(fix, strategy);
    if (has_succeeded(strategy, state)) {
        take_success(op);
    } else if (strategy_is_over(state)) {
        take_bad_end(op, strategy, state);
    } else if (text_equal(state, "ready-to-apply") && fix->abort) {
        delete_ours(op, end_unapplied);
    } else if (text_equal(state, "ready-to-apply")) {
        apply_strategy(op);
    } else if (text_equal(state, "applying") && fix->abort) {
        abort_strategy(op, abort_taken, abort_not_taken);
    } else {
        wait_for_vim(op, strategy, state);
    }
}

/* `other` is NULL, or a strategy of our type that is not ours. */
static void go_on_without(struct stx_op *op, json_t *other)
{
    struct stx_fix *fix = op->fix;
    const char *state = json_get_text(other, "state");
    if (fix->claim == CLAIM_OURS && fix->once_gone) {
        fix->strategy_is_gone = true; /* Someone deleted it, or we did and the reply was lost. */
        fix->once_gone(op);
    } else if (fix->claim == CLAIM_OURS) {
        fix_fail(op, "someone deleted the %s strategy before it ended", fix->strategy);
    } else if (fix->abort) {
        fix_call_off(op, "it had no strategy of Muster's");
    } else if (other && !strategy_is_over(state)) {
        fix_fail(op,
                 "it has a %s strategy that this fix did not make, which is %.40s; let that end or "
                 "delete it, then retry",
                 fix->strategy, state);
    } else if (fix->claim == CLAIM_RESUMED) {
        fix_end(op, FIX_NOT_STARTED); /* A fresh audit tells what is left to do. */
    } else {
        fix->claim = CLAIM_NONE;
        if (other)
            vim_delete(op, fix->strategy, fix->prepare);
        else
            strategy_make_room(op);
    }
}

static void take_strategy(struct stx_op *op)
{
    json_t *strategy;
    if (!vim_read_strategy(op, &strategy))
        return;
    if (strategy && is_ours(op->fix, strategy))
        follow(op, strategy, json_get_text(strategy, "state"));
    else
        go_on_without(op, strategy);
}

static void look(struct stx_op *op)
{
    send_to_vim(op, (struct stx_request){0}, take_strategy);
}

void strategy_drive(struct stx_op *op)
{
    if (op->fix->has_settings)
        look(op);
    else
        strategy_choose_settings(op, look);
}

static void overdue_is_aborting(struct stx_op *op)
{
    op->fix->overdue = "VIM is now aborting its strategy";
    stx_op_conclude(op, json_object());
}

static void overdue_is_deleted(struct stx_op *op)
{
    op->fix->overdue = "its strategy was deleted before it was applied";
    stx_op_conclude(op, json_object());
}

static void take_overdue(struct stx_op *op)
{
    json_t *strategy;
    if (!vim_read_strategy(op, &strategy))
        return;
    const char *state = NULL;
    if (strategy && is_ours(op->fix, strategy)) {
        claim(op->fix, strategy);
        state = json_get_text(strategy, "state");
    }
    if (text_equal(state, "applying"))
        abort_strategy(op, overdue_is_aborting, NULL);
    else if (text_equal(state, "ready-to-apply"))
        vim_delete(op, op->fix->strategy, overdue_is_deleted);
    else
        stx_op_conclude(op, json_object());
}

void strategy_stop_overdue(struct stx_op *op)
{
    send_to_vim(op, (struct stx_request){0}, take_overdue);
}
