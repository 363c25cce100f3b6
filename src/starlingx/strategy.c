/* Takes a VIM strategy from nothing to applied and deleted, one look at a time. */
#include <stdlib.h>

#include "starlingx/fix.h"

#define NOTHING_TO_PATCH "no software patches need to be applied"

static const char *const failed_states[] = {
    "build-failed", "build-timeout", "apply-failed",  "apply-timeout",
    "aborted",      "abort-failed",  "abort-timeout", NULL};

/* One host at a time, as a rollout does unless told otherwise. */
static json_t *settings_of(const struct stx_fix *fix)
{
    json_t *settings =
        json_pack("{ss ss ss ss}", "storage-apply-type", "serial", "worker-apply-type", "serial",
                  "default-instance-action", "migrate", "alarm-restrictions", "relaxed");
    json_object_update(settings, fix->settings);
    return settings;
}

/* Takes over `body`. */
static void ask_vim(struct errand *errand, const char *method, const char *suffix, json_t *body,
                    errand_step *next)
{
    char *path = xasprintf("/api/orchestration/%s/strategy%s", errand->fix->strategy, suffix);
    errand_ask(errand,
               (struct question){.service = SERVICE_VIM,
                                 .method = method,
                                 .path = path,
                                 .body = body,
                                 .may_be_missing = text_equal(method, "DELETE")},
               next);
    free(path);
}

static void delete_strategy(struct errand *errand, errand_step *next)
{
    ask_vim(errand, "DELETE", "", json_pack("{sb}", "force", false), next);
}

static void claim(struct stx_fix *fix, json_t *strategy)
{
    xstrset(&fix->uuid, json_get_text(strategy, "uuid"));
    fix->claim = fix->uuid ? CLAIM_OURS : fix->claim;
}

static void created(struct errand *errand)
{
    claim(errand->fix, json_object_get(errand->reply, "strategy"));
    fix_wait(errand, "the strategy was created");
}

void strategy_create(struct errand *errand)
{
    errand->fix->claim = CLAIM_SENT;
    ask_vim(errand, "POST", "", settings_of(errand->fix), created);
}

/* VIM shows only some of the settings again. */
static bool has_our_settings(const struct stx_fix *fix, json_t *strategy)
{
    json_t *settings = settings_of(fix), *value;
    const char *key;
    bool same = true;
    json_object_foreach(settings, key, value) {
        json_t *shown = json_object_get(strategy, key);
        same &= !json_is_string(shown) || !json_is_string(value) || json_equal(shown, value);
    }
    json_decref(settings);
    return same;
}

static bool is_ours(const struct stx_fix *fix, json_t *strategy)
{
    if (fix->claim == CLAIM_OURS)
        return text_equal(json_get_text(strategy, "uuid"), fix->uuid);
    return fix->claim != CLAIM_NONE && has_our_settings(fix, strategy);
}

static const char *reason_of(json_t *strategy)
{
    static const char *const phases[] = {"apply-phase", "build-phase", "abort-phase"};
    for (size_t i = 0; i < ARRAY_LEN(phases); i++) {
        const char *reason = json_get_text_or(json_object_get(strategy, phases[i]), "reason", "");
        if (*reason)
            return reason;
    }
    return "VIM gives no reason";
}

static void delete_ours(struct errand *errand, errand_step *next)
{
    errand->fix->once_gone = next;
    if (errand->fix->claim == CLAIM_OURS)
        delete_strategy(errand, next);
    else
        next(errand);
}

static void finish(struct errand *errand)
{
    fix_end(errand, FIX_DONE);
}

void strategy_finish(struct errand *errand)
{
    delete_ours(errand, finish);
}

static void start_anew(struct errand *errand)
{
    errand->fix->claim = CLAIM_NONE;
    errand->fix->once_gone = NULL;
    fix_wait(errand, "one strategy is done, and another is needed");
}

void strategy_repeat(struct errand *errand)
{
    delete_ours(errand, start_anew);
}

void strategy_skip(struct errand *errand)
{
    (errand->fix->follow_up ? errand->fix->follow_up : strategy_finish)(errand);
}

static void started(struct errand *errand)
{
    fix_wait(errand, "the strategy was started");
}

/* A failed strategy stays, for the operator to look at. The next fix deletes it. */
static void follow(struct errand *errand, json_t *strategy, const char *state)
{
    struct stx_fix *fix = errand->fix;
    const char *reason = reason_of(strategy);
    claim(fix, strategy);
    if (text_equal(state, "applied") ||
        (text_equal(state, "build-failed") && text_equal(reason, NOTHING_TO_PATCH))) {
        fix->once_gone = strategy_skip;
        strategy_skip(errand);
    } else if (text_find(failed_states, state) >= 0) {
        fix_fail(errand, "the %s strategy ended as %s: %.400s", fix->strategy, state, reason);
    } else if (text_equal(state, "ready-to-apply")) {
        ask_vim(errand, "POST", "/actions", json_pack("{ss}", "action", "apply-all"), started);
    } else {
        char *progress = xasprintf("the %s strategy is %.40s", fix->strategy, state);
        fix_wait(errand, progress);
        free(progress);
    }
}

static void go_on_without(struct errand *errand)
{
    struct stx_fix *fix = errand->fix;
    if (fix->claim == CLAIM_OURS && fix->once_gone) { /* The reply to our deletion was lost. */
        fix->once_gone(errand);
    } else if (fix->claim == CLAIM_OURS) {
        fix_fail(errand, "someone deleted the %s strategy before it ended", fix->strategy);
    } else if (fix->claim == CLAIM_RESUMED) {
        fix_end(errand, FIX_NOT_STARTED); /* A fresh audit tells what is left to do. */
    } else {
        fix->claim = CLAIM_NONE;
        fix->prepare(errand);
    }
}

static void take_strategy(struct errand *errand)
{
    struct stx_fix *fix = errand->fix;
    json_t *strategy = json_object_get(errand->reply, "strategy");
    const char *state = json_get_text(strategy, "state");
    bool is_over = text_equal(state, "applied") || text_find(failed_states, state) >= 0;
    if (json_is_object(errand->reply) && (!strategy || json_is_null(strategy)))
        go_on_without(errand);
    else if (!state)
        errand_fail_for_key(errand, "state");
    else if (is_ours(fix, strategy))
        follow(errand, strategy, state);
    else if (!is_over)
        fix_fail(errand,
                 "it has a %s strategy that Muster did not make, which is %.40s; let that end or "
                 "delete it, then retry",
                 fix->strategy, state);
    else if (fix->claim == CLAIM_OURS || fix->claim == CLAIM_RESUMED)
        go_on_without(errand);
    else
        delete_strategy(errand, go_on_without);
}

void strategy_drive(struct errand *errand)
{
    ask_vim(errand, NULL, "", NULL, take_strategy);
}
