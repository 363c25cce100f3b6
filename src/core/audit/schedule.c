#include "core/audit/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "core/audit/audit_record.h"
#include "core/audit/auto_fix_state.h"
#include "core/audit/certificate.h"
#include "core/audit/facts_budget.h"
#include "core/audit/findings.h"
#include "core/audit/secrets.h"
#include "core/audit/standing.h"
#include "core/audit/status.h"
#include "core/audit/trouble.h"
#include "core/model/dirty.h"
#include "core/model/folded_log.h"
#include "core/model/state.h"

#define LINK_DELAY_MAX_MS HOUR_MS /* How long a busy line may put off the deadline of a probe. */
#define FIRST_RETRY_MS (2 * SECOND_MS) /* After a failed probe. It doubles up to `retry_max`. */
#define FAILURES_BEFORE_ALARM 3        /* So that a passing fault raises no alarm. */
#define FAILURE_TEXT_BYTES_MAX 512     /* A peer chooses the text, so a longer one is cut short. */

/* The adapter must write each input out. After this much, probes wait for the next run. */
#define INPUT_BYTES_PER_RUN (1U << 20)

/* Something that is stored, and that alarms are worded from, has changed. */
static void save_and_reassess(struct core *core, struct audit *audit)
{
    backlog_add(&core->backlog, &audit->unsaved);
    findings_follow_audit(core, audit);
}

static void update_status(struct core *core, struct audit *audit)
{
    struct rival_verdict rival;
    struct verdict verdict;
    enum status before = audit->status;
    certificate_weigh_clock(core, audit, &rival);
    enum cause cause = status_update(&core->fleet.totals, audit, core->now, &verdict);
    certificate_follow_status(core, audit, cause, &verdict, &rival);
    auto_fix_follow_status(core, audit, audit->status != before, &verdict);
    audit->urgent = audit->status == STATUS_OUT_OF_SYNC && verdict.urgent;
}

/* Every other change to an audit ends here. */
void audit_refresh(struct core *core, struct audit *audit)
{
    enum expiry expiry = audit->expiry;
    bool routine = audit->auto_fix.routine;
    update_status(core, audit);
    if (audit->expiry != expiry || audit->auto_fix.routine != routine)
        save_and_reassess(core, audit);
    bool unmanaged = audit->subcloud->spec.management == MANAGEMENT_UNMANAGED;
    if ((audit->status != STATUS_UNKNOWN || unmanaged) && audit->status != audit->conclusive) {
        audit->conclusive = audit->status;
        save_and_reassess(core, audit);
    }
    mark_audit_dirty(core, audit);
    audit_set_timer(&core->timers, audit);
}

/* A wait that ends early by up to `percent` and never late, so that a stated bound holds and a
 * fleet spreads out. */
static int64_t jittered_ms(struct core *core, int64_t ms, int64_t percent)
{
    return ms - rng_between(&core->rng, 0, ms * percent / 100);
}

/* A tenth under retry_max, which leaves time for the answer to arrive within it. */
static int64_t retry_cap_ms(const struct check_spec *spec)
{
    return spec->retry_max_ms - spec->retry_max_ms / 10;
}

/* The agent keeps the interval of a standing probe. One that is not in sync is asked for sooner,
 * unless the agent would notice a change anyway. */
static int64_t longest_wait_ms(const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    bool stands = audit->standing != STANDING_NOT;
    bool is_settled = audit->status == STATUS_IN_SYNC || (stands && audit->watched);
    if (audit_trouble(audit)->failure.count > 0 ||
        (!is_settled && retry_cap_ms(spec) < spec->interval_ms))
        return retry_cap_ms(spec);
    return stands ? NEVER : spec->interval_ms;
}

static int64_t next_due_ms(struct core *core, const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    int64_t now_ms = core->now.mono_ms, cap_ms = retry_cap_ms(spec);
    if (audit_trouble(audit)->failure.count == 0) {
        int64_t wait_ms = longest_wait_ms(audit);
        return wait_ms == NEVER ? NEVER : now_ms + jittered_ms(core, wait_ms, 10);
    }
    if (text_equal(audit_trouble(audit)->failure.class, FAILURE_DENIED))
        return now_ms + jittered_ms(core, DENIED_RETRY_MS, 10);
    int64_t first_ms = min_ms(min_ms(FIRST_RETRY_MS, spec->interval_ms), cap_ms);
    int64_t wait_ms = backoff_ms(first_ms, cap_ms, audit_trouble(audit)->failure.count);
    /* The time that a try spent hanging counts towards retry_max. */
    wait_ms = min_ms(wait_ms, max_ms(audit->pending.asked_ms + cap_ms - now_ms, first_ms));
    return now_ms + jittered_ms(core, wait_ms, 25);
}

static void drop_pending(struct core *core, struct audit *audit)
{
    if (audit->pending.request)
        core->audits_pending--;
    audit->pending.request = 0;
    audit->ask_again = false;
}

static void set_failing(struct core *core, struct audit *audit, const char *why)
{
    const char *old = audit_trouble(audit)->failing;
    bool changes = !text_equal(old, why);
    trouble_set_failing(audit, why);
    if (changes)
        save_and_reassess(core, audit);
}

/* A peer chooses the class and the log folds by it, so the set must be ours. */
static const char *known_class(const char *class)
{
    static const char *const classes[] = {"timeout",     "unsupported",  "refused",
                                          "unreachable", FAILURE_DENIED, NULL};
    return text_find(classes, class) >= 0 ? class : "failed";
}

static void note_failure(struct core *core, struct audit *audit, const char *class,
                         const char *text)
{
    struct failure *failure = &trouble_of(audit)->failure;
    standing_leave(core, audit);
    char clean[FAILURE_TEXT_BYTES_MAX];
    text_clean(clean, sizeof(clean), text, strlen(text));

    if (!text_equal(failure->class, class)) {
        char *topic = xasprintf("check %s: %s", audit->name, class);
        log_folded(core, true, topic, "%s on %s%s%s: %s", topic, audit->subcloud->name,
                   audit->host ? "/" : "", audit->host ? audit->host->name : "", clean);
        free(topic);
    }
    if (failure->count++ == 0)
        failure->since_wall_ms = core->now.wall_ms;
    xstrset(&failure->class, class);
    xstrset(&failure->text, clean);
    if (failure->count >= FAILURES_BEFORE_ALARM || text_equal(class, FAILURE_DENIED))
        set_failing(core, audit, clean);
}

/* `value` is NULL if they are unchanged. */
static void note_facts(struct core *core, struct audit *audit, json_t *value)
{
    struct facts *facts = &audit->facts;
    uint64_t old_hash = facts_hash(facts);
    if (value)
        audit_set_facts(core, audit, value);
    if (facts_hash(facts) != old_hash || facts->input_hash != audit->binding->input_hash)
        save_and_reassess(core, audit);
    facts->input_hash = audit->binding->input_hash;
    facts->request = audit->answered;
    facts->received = core->now;
    trouble_clear_failure(audit);
    set_failing(core, audit, NULL);
}

static void take_facts(struct core *core, struct audit *audit, json_t *value)
{
    struct error err;
    if (facts_budget_check(audit, value, &err) < 0)
        note_failure(core, audit, "failed", err.text);
    else
        note_facts(core, audit, value);
}

static void finish_try(struct core *core, struct audit *audit)
{
    bool again = audit->ask_again;
    if (audit->pending.request)
        audit->answered = audit->pending.request;
    drop_pending(core, audit);
    audit->due_ms = NEVER;
    audit_refresh(core, audit); /* The wait depends on the status. */
    audit->due_ms = again ? core->now.mono_ms : next_due_ms(core, audit);
    audit_set_timer(&core->timers, audit);
}

static uint64_t known_hash(const struct audit *audit)
{
    return facts_bear_on(audit, audit->binding) ? facts_sent_hash(&audit->facts) : 0;
}

/* The agent takes "KIND+KEY" for a kind, and would say so. */
static void note_old_agent(struct core *core, struct audit *audit, const char *keys)
{
    struct buf text = {0};
    buf_add_text(&text, "its agent is too old for a check with `");
    for (; *keys; keys++)
        buf_add_text(&text, *keys == '+' ? "` and `" : (char[]){*keys, '\0'});
    buf_add_text(&text, "`; upgrade it");
    note_failure(core, audit, "unsupported", text.data);
    buf_fini(&text);
}

static void note_result(struct core *core, struct audit *audit, const struct probe_result *result)
{
    const char *added_keys = strchr(audit->check->spec.probe_name, '+');
    if (added_keys && text_equal(result->error_class, "unsupported"))
        note_old_agent(core, audit, added_keys + 1);
    else if (result->error || result->error_class)
        note_failure(core, audit, known_class(result->error_class),
                     result->error ? result->error : "no reason was given");
    else if (json_is_object(result->facts))
        take_facts(core, audit, result->facts);
    else if (result->unchanged && known_hash(audit))
        note_facts(core, audit, NULL);
    else
        note_failure(core, audit, "failed", "the answer held no facts");
}

void audit_take_result(struct core *core, struct audit *audit, const struct probe_result *result)
{
    bool stood = audit->standing != STANDING_NOT;
    if (!result->request || result->request != (stood ? audit->answered : audit->pending.request))
        return; /* The answer is to a request that we have given up. */
    if (stood)  /* Its look may have begun before the probe that is due was called for. */
        audit->ask_again = audit->due_ms <= core->now.mono_ms;

    audit->answered = result->request;
    note_result(core, audit, result);
    if (!result->stands || !audit->set || audit_trouble(audit)->failure.count > 0)
        standing_leave(core, audit);
    else if (!standing_join(core, audit, result->watched))
        audit->ask_again = true;
    finish_try(core, audit);
}

static void start_deadline(struct core *core, struct audit *audit)
{
    audit->pending.asked_ms = core->now.mono_ms;
    audit->due_ms = core->now.mono_ms + audit->check->spec.timeout_ms + ANSWER_MARGIN_MS;
}

void audit_set_probe_stage(struct core *core, struct audit *audit, enum probe_stage stage)
{
    if (stage == PROBE_STARTED)
        start_deadline(core, audit);
    else
        audit->due_ms = NEVER;
    audit_refresh(core, audit);
}

static enum last_try last_try_of(const struct audit *audit)
{
    if (audit_trouble(audit)->failure.count > 0)
        return LAST_TRY_FAILED;
    return audit->facts.request && known_hash(audit) ? LAST_TRY_ANSWERED : LAST_TRY_NONE;
}

/* Takes over `input`. */
static struct action probe_action(const struct audit *audit, json_t *input, int64_t interval_ms)
{
    struct probe_order probe = {.check = xstrdup(audit->name),
                                .kind = xstrdup(audit->check->spec.probe_name),
                                .input = input,
                                .request = audit->pending.request,
                                .timeout_ms = audit->check->spec.timeout_ms,
                                .interval_ms = interval_ms,
                                .known_hash = known_hash(audit)};
    if (audit->host)
        return (struct action){.type = ACTION_PROBE, .link = audit->host->link->id, .probe = probe};
    return (struct action){.type = ACTION_OUTBOUND_PROBE,
                           .outbound_probe = {.subcloud = xstrdup(audit->subcloud->name),
                                              .probe = probe,
                                              .through_api = audit_goes_through_api(audit),
                                              .last_try = last_try_of(audit)}};
}

static void send_forget(struct core *core, const struct audit *audit)
{
    if (audit->host && audit->host->link)
        actions_push(&core->actions, (struct action){.type = ACTION_FORGET,
                                                     .link = audit->host->link->id,
                                                     .forget.check = xstrdup(audit->name)});
}

/* The audit cannot go on, so its agent must not run the probe by itself either. */
static void stop_agent(struct core *core, struct audit *audit)
{
    if (standing_withdraw(core, audit))
        send_forget(core, audit);
}

static void send_probe(struct core *core, struct audit *audit)
{
    bool agent_has_input = standing_is_current(audit);
    int64_t interval_ms = standing_offer(core, audit);
    core->audit_lag_ms = core->now.mono_ms - audit->due_ms;
    core->audits_pending++;
    audit->pending.request = ++core->last_request;
    audit->excused = false;
    start_deadline(core, audit);

    struct error err;
    json_t *input = agent_has_input ? NULL : audit_probe_input(core, audit, &err);
    if (!input && !agent_has_input) {
        stop_agent(core, audit);
        note_failure(core, audit, "failed", err.text);
        finish_try(core, audit);
        return;
    }
    core->input_bytes_sent += input ? json_size_of(input).bytes : 0;
    actions_push(&core->actions, probe_action(audit, input, interval_ms));
}

/* While the line is busy, the probe or its answer may be waiting behind other bytes. */
static int64_t deadline_on_line_ms(const struct audit *audit)
{
    const struct link *link = audit->host ? audit->host->link : NULL;
    int64_t asked_ms = audit->pending.asked_ms;
    if (!link || link->busy_until_ms <= asked_ms)
        return audit->due_ms;
    return min_ms(link->busy_until_ms, asked_ms + LINK_DELAY_MAX_MS) +
           audit->check->spec.timeout_ms + ANSWER_MARGIN_MS;
}

static void miss_deadline(struct core *core, struct audit *audit)
{
    int64_t waited_ms = core->now.mono_ms - audit->pending.asked_ms;
    if (deadline_on_line_ms(audit) > core->now.mono_ms) {
        audit->due_ms = deadline_on_line_ms(audit);
        return;
    }
    if (core->awake.stalled_ms > audit->due_ms - ANSWER_MARGIN_MS && !audit->excused) {
        audit->excused = true; /* The answer may be waiting, unread. */
        audit->due_ms = core->now.mono_ms + ANSWER_MARGIN_MS;
        return;
    }
    char *text = xasprintf("no answer in %s", duration_rough(waited_ms).text);
    note_failure(core, audit, "timeout", text);
    free(text);
    finish_try(core, audit);
}

static void on_timer(void *context, struct timer *timer)
{
    struct core *core = context;
    struct audit *audit = CONTAINER_OF(timer, struct audit, timer);
    if (core->now.mono_ms >= audit->due_ms && audit->pending.request) {
        miss_deadline(core, audit);
    } else if (core->now.mono_ms >= audit->due_ms) {
        if (core->input_bytes_sent >= INPUT_BYTES_PER_RUN) {
            timers_set(&core->timers, timer, core->now.mono_ms + 1);
            return;
        }
        send_probe(core, audit);
    }
    if (core->now.mono_ms >= audit->status_holds_until_ms)
        audit_refresh(core, audit);
    else
        audit_set_timer(&core->timers, audit);
}

static void request_probe(struct core *core, struct audit *audit)
{
    if (audit->pending.request)
        audit->ask_again = true;
    else if (audit_is_possible(audit))
        audit->due_ms = min_ms(audit->due_ms, core->now.mono_ms);
}

void audit_soon(struct core *core, struct audit *audit)
{
    request_probe(core, audit);
    audit_set_timer(&core->timers, audit);
}

void audit_require_fresh(struct core *core, struct audit *audit)
{
    audit->fresh_after = core->last_request;
    request_probe(core, audit);
    audit_refresh(core, audit);
}

void audit_follow_clock(struct core *core, struct audit *audit)
{
    if (!audit->expires_wall_ms && !audit->awaits_clock)
        return;
    audit_refresh(core, audit);
    findings_follow_audit(core, audit); /* Its alarms may tell how much time is left. */
}

void audit_restart(struct core *core, struct audit *audit)
{
    drop_pending(core, audit);
    trouble_clear_failure(audit);
    if (audit->subcloud->spec.management == MANAGEMENT_UNMANAGED)
        set_failing(core, audit, NULL);
    if (audit_is_possible(audit))
        standing_leave(core, audit);
    else
        stop_agent(core, audit);
    audit->due_ms = NEVER;
    audit_require_fresh(core, audit);
}

void target_restart_audits(struct core *core, struct target *target)
{
    INDEX_FOREACH(struct audit, audit, &target->audits)
        audit_restart(core, audit);
}

/* A shorter interval or retry_max takes effect now, not after the longer wait under way. A probe
 * that stands is asked for anew if it has other terms, or if its facts are of no use any more. */
static void follow_timing(struct core *core, struct audit *audit)
{
    int64_t longest_ms = longest_wait_ms(audit);
    if (audit->standing != STANDING_NOT &&
        (!standing_is_current(audit) || !facts_bear_on(audit, audit->binding))) {
        standing_leave(core, audit);
        request_probe(core, audit);
    } else if (!audit->pending.request && audit_is_possible(audit) && longest_ms != NEVER &&
               !text_equal(audit_trouble(audit)->failure.class, FAILURE_DENIED)) {
        audit->due_ms =
            min_ms(audit->due_ms, max_ms(audit->pending.asked_ms + longest_ms, core->now.mono_ms));
    }
    audit_refresh(core, audit);
}

void audit_rebind(struct core *core, struct audit *audit, struct binding *binding)
{
    struct binding *old = audit->binding;
    audit->binding = binding;
    audit->auto_fix.has_matched &= binding->spec_hash == old->spec_hash;
    if (binding_error(old) && !binding_error(binding) && audit->host &&
        audit->host->health.identity.instance)
        audit->auto_fix.selected_late = true; /* It was given the variable that it lacked. */
    if (audit_conceal_facts(core, audit))
        backlog_add(&core->backlog, &audit->unsaved);
    if (binding->input_hash != old->input_hash)
        audit_restart(core, audit);
    else if (binding->spec_hash != old->spec_hash)
        audit_require_fresh(core, audit);
    else
        follow_timing(core, audit);
    binding_unref(old);
}

struct audit *audit_new(struct core *core, struct check *check, struct target *target,
                        struct binding *binding)
{
    struct audit *audit = NEW(struct audit);
    *audit = (struct audit){.name = check->name,
                            .check = check,
                            .subcloud = target->subcloud,
                            .host = target->host,
                            .binding = binding,
                            .conclusive = STATUS_UNKNOWN,
                            .auto_fix.selected_late =
                                target->host && target->host->health.identity.instance,
                            .timer.fire = on_timer,
                            .unsaved.save = audit_save};
    status_enter(&core->fleet.totals, audit);
    audit_restart(core, audit);
    return audit;
}

void audit_forget(struct core *core, const struct audit *audit)
{
    backlog_forget(&core->backlog, audit_key(audit, FACTS_NAME));
    send_forget(core, audit);
}

void audit_free(struct core *core, struct audit *audit)
{
    findings_forget_audit(core, audit);
    status_leave(&core->fleet.totals, audit);
    drop_pending(core, audit);
    trouble_clear_failure(audit);
    standing_withdraw(core, audit);
    timers_cancel(&core->timers, &audit->timer);
    backlog_remove(&core->backlog, &audit->unsaved);
    binding_unref(audit->binding);
    audit_set_facts(core, audit, NULL);
    trouble_clear_failed_fixes(audit);
    trouble_set_failing(audit, NULL);
    free(audit);
}
