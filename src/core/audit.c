/* Rules 1 and 2: each audit has its own timer, deadline and backoff, and none ever gives up. */
#include "core/audit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/core.h"
#include "core/facts_budget.h"
#include "core/rollout_engine.h"
#include "core/status.h"

#define FIRST_RETRY_MS (2 * SECOND_MS)
#define FAILURES_BEFORE_ALARM 3

#define FAILURE_TEXT_BYTES_MAX 512

/* The probe enforces its own timeout. We wait this much longer for the answer to travel. */
#define ANSWER_MARGIN_MS (5 * SECOND_MS)

static char *facts_key(const struct subcloud *subcloud, const struct host *host, const char *check)
{
    return host ? xasprintf(HOST_KEY "/facts/%s", subcloud->name, host->name, check)
                : xasprintf(SUBCLOUD_KEY "/facts/%s", subcloud->name, check);
}

static void save(struct unsaved *unsaved, struct batch *batch)
{
    const struct audit *audit = CONTAINER_OF(unsaved, struct audit, unsaved);
    json_t *record = json_pack("{sO* so so ss}", "facts", audit->facts.value, "input",
                               json_sprintf("%016" PRIx64, audit->facts.input_hash), "observed_at",
                               json_time(audit->facts.received_wall_ms), "conclusive",
                               status_names[audit->conclusive]);
    if (audit->expiry != EXPIRY_NONE)
        json_put_flag(record, "expired", audit->expiry == EXPIRY_PAST);
    if (audit->routine)
        json_put_flag(record, "routine", true);
    if (audit->failing)
        json_put_text(record, "failing", audit->failing);
    char *key = facts_key(audit->subcloud, audit->host, audit->name);
    batch_put(batch, record, "%s", key);
    free(key);
}

/* `value` may be NULL. */
static void hold_facts(struct core *core, struct facts *facts, json_t *value)
{
    if (value == facts->value)
        return;
    uint64_t hash = value ? json_hash(value) : 0;
    json_t *shared = value ? facts_pool_share(&core->facts_pool, value, hash) : NULL;
    facts_pool_release(&core->facts_pool, facts->value, facts->hash);
    facts->value = shared;
    facts->hash = hash;
}

void audit_load(struct core *core, struct audit *audit, json_t *record)
{
    struct error ignored;
    struct facts *facts = &audit->facts;
    json_t *value = json_object_get(record, "facts");
    if (!value || (json_is_object(value) && facts_budget_admit(audit, value, &ignored) == 0))
        hold_facts(core, facts, value);
    else /* Saving the record without them spares the next start. Its verdict stands. */
        backlog_add(&core->backlog, &audit->unsaved);
    facts->input_hash = strtoull(json_get_text_or(record, "input", "0"), NULL, 16);
    time_parse(json_get_text_or(record, "observed_at", ""), &facts->received_wall_ms, &ignored);
    status_recall_date(audit);

    int conclusive = text_find(status_names, json_get_text(record, "conclusive"));
    if (audit->subcloud->spec.management == MANAGEMENT_UNMANAGED) {
        /* A crash left the verdict behind. It must not return once the subcloud is managed. */
        if (conclusive != STATUS_UNKNOWN || json_get_text(record, "failing"))
            backlog_add(&core->backlog, &audit->unsaved);
        return;
    }
    audit->conclusive = conclusive < 0 ? STATUS_UNKNOWN : (enum status)conclusive;
    audit->routine = json_get_flag(record, "routine");
    xstrset(&audit->failing, json_get_text(record, "failing"));
    if (json_object_get(record, "expired"))
        audit->expiry = json_get_flag(record, "expired") ? EXPIRY_PAST : EXPIRY_SOON;
}

/* Something that is stored, and that alarms are worded from, has changed. */
static void publish(struct core *core, struct audit *audit)
{
    backlog_add(&core->backlog, &audit->unsaved);
    health_touch(core, audit->subcloud);
}

/* Enough when only the schedule has changed. Judging is the dearest part of an audit. */
static void set_timer(struct core *core, struct audit *audit)
{
    timers_set(&core->timers, &audit->timer, min_ms(audit->due_ms, audit->status_holds_until_ms));
}

/* Every other change to an audit ends here. */
void audit_refresh(struct core *core, struct audit *audit)
{
    enum expiry expiry = audit->expiry;
    bool routine = audit->routine;
    audit->status_holds_until_ms = status_update(core, audit);
    if (audit->expiry != expiry || audit->routine != routine)
        publish(core, audit);
    if (audit->status == STATUS_OUT_OF_SYNC && renewal_is_automatic(audit))
        renewal_wanted(core);
    else if (audit->status == STATUS_IN_SYNC)
        renewal_forget_failures(audit);
    bool unmanaged = audit->subcloud->spec.management == MANAGEMENT_UNMANAGED;
    if ((audit->status != STATUS_UNKNOWN || unmanaged) && audit->status != audit->conclusive) {
        audit->conclusive = audit->status;
        publish(core, audit);
    }
    rollouts_notice(core, audit->subcloud->name);
    set_timer(core, audit);
}

/* Early by up to `percent`, never late, so that a stated bound holds and a fleet spreads out. */
static int64_t jittered_ms(struct core *core, int64_t ms, int64_t percent)
{
    return ms - rng_between(&core->rng, 0, ms * percent / 100);
}

/* A tenth under retry_max, which leaves time for the answer to arrive within it. */
static int64_t retry_cap_ms(const struct check_spec *spec)
{
    return spec->retry_max_ms - spec->retry_max_ms / 10;
}

static int64_t next_due_ms(struct core *core, const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    int64_t now_ms = core->now.mono_ms, cap_ms = retry_cap_ms(spec);
    if (audit->failure.count == 0) {
        bool settled = audit->status == STATUS_IN_SYNC;
        int64_t wait_ms = settled ? spec->interval_ms : min_ms(spec->interval_ms, cap_ms);
        return now_ms + jittered_ms(core, wait_ms, 10);
    }
    if (text_equal(audit->failure.class, FAILURE_DENIED))
        return now_ms + jittered_ms(core, DENIED_RETRY_MS, 10);
    int64_t first_ms = min_ms(min_ms(FIRST_RETRY_MS, spec->interval_ms), cap_ms);
    int64_t wait_ms = backoff_ms(first_ms, cap_ms, audit->failure.count);
    /* The time that a try spent hanging counts towards retry_max. */
    wait_ms = min_ms(wait_ms, max_ms(audit->pending.asked_ms + cap_ms - now_ms, first_ms));
    return now_ms + jittered_ms(core, wait_ms, 25);
}

static void drop_pending(struct core *core, struct audit *audit)
{
    if (audit->pending.request)
        core->audits_pending--;
    audit->pending.request = 0;
    audit->pending.again = false;
}

static void clear_failure(struct audit *audit)
{
    free(audit->failure.class);
    free(audit->failure.text);
    audit->failure = (struct failure){0};
}

static void set_failing(struct core *core, struct audit *audit, const char *why)
{
    if (!audit->failing != !why)
        publish(core, audit);
    xstrset(&audit->failing, why);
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
    struct failure *failure = &audit->failure;
    char clean[FAILURE_TEXT_BYTES_MAX];
    text_clean(clean, sizeof(clean), text, strlen(text));

    if (!text_equal(failure->class, class)) {
        char *topic = xasprintf("check %s: %s", audit->name, class);
        journal_log(core, true, topic, "%s on %s%s%s: %s", topic, audit->subcloud->name,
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

static void note_facts(struct core *core, struct audit *audit, json_t *value)
{
    struct facts *facts = &audit->facts;
    uint64_t old_hash = facts->hash;
    hold_facts(core, facts, value);
    if (facts->hash != old_hash || facts->input_hash != audit->binding->input_hash)
        publish(core, audit);
    facts->input_hash = audit->binding->input_hash;
    facts->request = audit->pending.request;
    facts->received_ms = core->now.mono_ms;
    facts->received_wall_ms = core->now.wall_ms;
    clear_failure(audit);
    set_failing(core, audit, NULL);
}

static void take_facts(struct core *core, struct audit *audit, json_t *value)
{
    struct error err;
    if (facts_budget_admit(audit, value, &err) < 0)
        note_failure(core, audit, "failed", err.text);
    else
        note_facts(core, audit, value);
}

static void finish_try(struct core *core, struct audit *audit)
{
    bool again = audit->pending.again;
    audit->answered = audit->pending.request;
    drop_pending(core, audit);
    audit->due_ms = NEVER;
    audit_refresh(core, audit); /* The wait depends on the status. */
    audit->due_ms = again ? core->now.mono_ms : next_due_ms(core, audit);
    set_timer(core, audit);
}

static uint64_t known_hash(const struct audit *audit)
{
    return audit->facts.input_hash == audit->binding->input_hash ? audit->facts.hash : 0;
}

void audit_take_result(struct core *core, struct audit *audit, const struct probe_result *result)
{
    if (!result->request || result->request != audit->pending.request)
        return; /* Late: we gave that one up. */
    if (result->error || result->error_class)
        note_failure(core, audit, known_class(result->error_class),
                     result->error ? result->error : "no reason was given");
    else if (json_is_object(result->facts))
        take_facts(core, audit, result->facts);
    else if (result->unchanged && known_hash(audit))
        note_facts(core, audit, audit->facts.value);
    else
        note_failure(core, audit, "failed", "the answer held no facts");
    finish_try(core, audit);
}

static struct audit *find_polled(const struct core *core, const char *subcloud, const char *check)
{
    const struct subcloud *site = index_find(&core->fleet.subclouds, subcloud);
    return site ? index_find(&site->audits, check) : NULL;
}

static void start_deadline(struct core *core, struct audit *audit)
{
    audit->pending.asked_ms = core->now.mono_ms;
    audit->due_ms = core->now.mono_ms + audit->check->spec.timeout_ms + ANSWER_MARGIN_MS;
}

bool audit_probe_moved(struct core *core, const char *subcloud, const char *check, uint64_t request,
                       enum probe_stage stage, struct instant now)
{
    core_advance(core, now);
    struct audit *audit = find_polled(core, subcloud, check);
    if (!audit || audit->pending.request != request)
        return false;
    if (stage == PROBE_STARTED)
        start_deadline(core, audit);
    else
        audit->due_ms = NEVER;
    audit_refresh(core, audit);
    return true;
}

void audit_polled(struct core *core, const char *subcloud, const struct probe_result *result,
                  struct instant now)
{
    core_advance(core, now);
    struct audit *audit = find_polled(core, subcloud, result->check);
    if (audit)
        audit_take_result(core, audit, result);
}

static json_t *input_with_site(const struct core *core, const struct audit *audit,
                               struct error *err)
{
    json_t *site = poll_site(core, audit->subcloud, err);
    json_t *input = site ? json_copy(audit->binding->input) : NULL;
    if (site)
        json_put(input, "site", site);
    return input;
}

/* Secrets join the input only here, so that they are in no hash and no record. */
static json_t *input_with_secret(const struct core *core, const struct audit *audit,
                                 struct error *err)
{
    json_t *input = audit->binding->input;
    const char *name = json_get_text(input, "credentials");
    if (!name && subcloud_is_polled(audit->subcloud) &&
        audit->check->spec.places & CHECK_THROUGH_SITE)
        return input_with_site(core, audit, err);
    if (!name)
        return json_incref(input);
    const struct entry *secret = fleet_entry(&core->fleet.secrets, "secret", name, err);
    if (!secret)
        return NULL;
    json_t *copy = json_copy(input);
    json_object_set(copy, "secret", json_object_get(secret->body, "value"));
    return copy;
}

static void send_probe(struct core *core, struct audit *audit)
{
    int64_t timeout_ms = audit->check->spec.timeout_ms;
    core->audit_lag_ms = core->now.mono_ms - audit->due_ms;
    core->audits_pending++;
    audit->pending.request = ++core->last_request;
    start_deadline(core, audit);

    struct error err;
    json_t *input = input_with_secret(core, audit, &err);
    if (!input) {
        note_failure(core, audit, "failed", err.text);
        finish_try(core, audit);
        return;
    }
    actions_push(&core->actions,
                 (struct action){
                     .type = ACTION_PROBE,
                     .link = audit->host ? audit->host->link->id : 0,
                     .name = xstrdup(audit->name),
                     .text = audit->host ? NULL : xstrdup(audit->subcloud->name),
                     .body = input,
                     .probe = {.kind = audit->binding->kind->name,
                               .request = audit->pending.request,
                               .timeout_ms = timeout_ms,
                               .suspect = audit->failure.count > 0,
                               .untried = !audit->facts.request || !known_hash(audit),
                               .known_hash = known_hash(audit)},
                 });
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
    if (core->attention.stalled_ms > audit->due_ms - ANSWER_MARGIN_MS && !audit->pending.excused) {
        audit->pending.excused = true; /* The answer may be waiting, unread. */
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
        audit->pending.excused = false;
        send_probe(core, audit);
    }
    if (core->now.mono_ms >= audit->status_holds_until_ms)
        audit_refresh(core, audit);
    else
        set_timer(core, audit);
}

static void ask(struct core *core, struct audit *audit)
{
    if (audit->pending.request)
        audit->pending.again = true;
    else if (audit_is_possible(audit))
        audit->due_ms = min_ms(audit->due_ms, core->now.mono_ms);
}

uint64_t audit_request(struct core *core, struct audit *audit, struct instant now)
{
    core_advance(core, now);
    ask(core, audit);
    set_timer(core, audit);
    return core->last_request;
}

void audit_doubt(struct core *core, struct audit *audit)
{
    audit->doubted_through = core->last_request;
    ask(core, audit);
    audit_refresh(core, audit);
}

void audit_follow_clock(struct core *core, struct audit *audit)
{
    if (audit->expires_wall_ms || audit->undated)
        audit_refresh(core, audit);
}

void audit_restart(struct core *core, struct audit *audit)
{
    drop_pending(core, audit);
    clear_failure(audit);
    if (audit->subcloud->spec.management == MANAGEMENT_UNMANAGED)
        set_failing(core, audit, NULL);
    audit->due_ms = NEVER;
    audit_doubt(core, audit);
}

/* A shorter interval or retry_max takes effect now, not after the longer wait under way. */
static void shorten_wait(struct core *core, struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    int64_t longest_ms = audit->failure.count > 0 ? retry_cap_ms(spec)
                         : audit->status == STATUS_IN_SYNC
                             ? spec->interval_ms
                             : min_ms(spec->interval_ms, retry_cap_ms(spec));
    if (!audit->pending.request && audit->due_ms != NEVER &&
        !text_equal(audit->failure.class, FAILURE_DENIED))
        audit->due_ms =
            min_ms(audit->due_ms, max_ms(audit->pending.asked_ms + longest_ms, core->now.mono_ms));
    audit_refresh(core, audit);
}

void audit_rebind(struct core *core, struct audit *audit, struct binding *binding)
{
    struct binding *old = audit->binding;
    audit->binding = binding;
    if (binding->input_hash != old->input_hash)
        audit_restart(core, audit);
    else if (binding->spec_hash != old->spec_hash)
        audit_doubt(core, audit);
    else
        shorten_wait(core, audit);
    binding_drop(old);
}

struct audit *audit_new(struct core *core, struct check *check, struct subcloud *subcloud,
                        struct host *host, struct binding *binding)
{
    struct audit *audit = NEW(struct audit);
    *audit = (struct audit){.name = check->name,
                            .check = check,
                            .subcloud = subcloud,
                            .host = host,
                            .binding = binding,
                            .conclusive = STATUS_UNKNOWN,
                            .timer.fire = on_timer,
                            .unsaved.save = save};
    status_enter(core, audit);
    audit_restart(core, audit);
    return audit;
}

void audit_forget(struct core *core, const struct audit *audit)
{
    backlog_forget(&core->backlog, facts_key(audit->subcloud, audit->host, audit->name));
    if (audit->host && audit->host->link)
        actions_push(&core->actions, (struct action){.type = ACTION_FORGET,
                                                     .link = audit->host->link->id,
                                                     .name = xstrdup(audit->name)});
}

void audit_free(struct core *core, struct audit *audit)
{
    status_leave(core, audit);
    drop_pending(core, audit);
    clear_failure(audit);
    timers_cancel(&core->timers, &audit->timer);
    list_remove(&audit->unsaved.link);
    binding_drop(audit->binding);
    hold_facts(core, &audit->facts, NULL);
    renewal_forget_failures(audit);
    free(audit->failing);
    free(audit);
}
