#include "core/health/poll.h"

#include <stdlib.h>
#include <string.h>

#include "core/audit/schedule.h"
#include "core/audit/secrets.h"
#include "core/audit/trouble.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/spec/starlingx.h"

#define FAILURES_BEFORE_OFFLINE 2        /* So that one lost poll raises no alarm. */
#define ANSWER_MARGIN_MS (5 * SECOND_MS) /* Past the timeout that the adapter enforces. */
#define ERROR_BYTES_MAX 512 /* A peer may choose the text, so a longer one is cut short. */

static int64_t interval_ms(const struct subcloud *subcloud)
{
    json_t *heartbeat = json_object_get(subcloud->group->spec.json, "heartbeat");
    return json_get_duration_ms(heartbeat, "period", POLL_INTERVAL_MS);
}

/* A dead subcloud is asked as often as a live one, so that its return is seen as soon. */
static void schedule_next(struct core *core, struct subcloud *subcloud)
{
    int64_t wait_ms = interval_ms(subcloud);
    wait_ms -= rng_between(&core->rng, 0, wait_ms / 10);
    timers_set(&core->timers, &subcloud->poll->timer, core->now.mono_ms + wait_ms);
}

static void note_failure(struct core *core, struct subcloud *subcloud, const char *text, bool final)
{
    struct poll *poll = subcloud->poll;
    char clean[ERROR_BYTES_MAX];
    text_clean(clean, sizeof(clean), text, strlen(text));
    bool is_new = poll->failures < FAILURES_BEFORE_OFFLINE || !text_equal(poll->error, clean);
    xstrset(&poll->error, clean);
    poll->request = 0;
    if (++poll->failures >= FAILURES_BEFORE_OFFLINE || final) {
        poll->online = false;
        poll->down = true;
        json_set_ref(&poll->details, NULL);
    }
    if (is_new)
        mark_health_dirty(core, subcloud);
    schedule_next(core, subcloud);
}

void poll_take_result(struct core *core, struct subcloud *subcloud,
                      const struct probe_result *result)
{
    struct poll *poll = subcloud->poll;
    if (!result->facts) {
        note_failure(core, subcloud, result->error ? result->error : "no reason was given", false);
        return;
    }
    if (poll->denials > 0)
        backlog_add(&core->backlog, &subcloud->health.unsaved);
    if (!poll->online || poll->failures > 0)
        mark_health_dirty(core, subcloud);
    poll->online = true;
    poll->down = false;
    poll->request = poll->failures = 0;
    poll->denials = 0;
    poll->login_ban = (struct deadline){0};
    poll->answered_wall_ms = core->now.wall_ms;
    xstrset(&poll->error, NULL);
    json_set_ref(&poll->details, result->facts);
    schedule_next(core, subcloud);
}

static void await_answer(struct core *core, struct poll *poll)
{
    timers_set(&core->timers, &poll->timer, core->now.mono_ms + POLL_TIMEOUT_MS + ANSWER_MARGIN_MS);
}

void poll_set_stage(struct core *core, struct subcloud *subcloud, enum probe_stage stage)
{
    if (stage == PROBE_STARTED)
        await_answer(core, subcloud->poll);
    else
        timers_cancel(&core->timers, &subcloud->poll->timer);
}

/* 0 if a login may be tried now. */
static int64_t login_wait_ms(const struct core *core, const struct poll *poll)
{
    if (poll->login_ban.mono_ms && poll->denials >= POLL_DENIALS_MAX)
        return NEVER;
    return deadline_left_ms(core, poll->login_ban);
}

static int explain_denial(const struct subcloud *subcloud, struct error *err)
{
    return error_as(
        err, ERROR_DENIED, "it rejected the user or password in the secret %s; %s",
        json_get_text_or(subcloud->spec.json, "credentials", ""),
        subcloud->poll->denials >= POLL_DENIALS_MAX
            ? "so as not to lock the user, no more tries come until the secret is set again"
            : "the next try is an hour later, or as soon as the secret changes");
}

int poll_refuse_if_banned(const struct core *core, const struct subcloud *subcloud,
                          struct error *err)
{
    return subcloud->poll && login_wait_ms(core, subcloud->poll) ? explain_denial(subcloud, err)
                                                                 : 0;
}

static enum last_try last_try_of(const struct poll *poll)
{
    if (poll->failures > 0 || poll->down)
        return LAST_TRY_FAILED;
    return poll->answered_wall_ms ? LAST_TRY_ANSWERED : LAST_TRY_NONE;
}

static void send_poll(struct core *core, struct subcloud *subcloud)
{
    struct error err;
    struct poll *poll = subcloud->poll;
    if (!subcloud_login_secret(core, subcloud, &err)) {
        note_failure(core, subcloud, err.text, true);
        return;
    }
    poll->request = ++core->last_request;
    actions_push(&core->actions, (struct action){.type = ACTION_POLL,
                                                 .poll = {.subcloud = xstrdup(subcloud->name),
                                                          .request = poll->request,
                                                          .timeout_ms = POLL_TIMEOUT_MS,
                                                          .last_try = last_try_of(poll)}});
    await_answer(core, poll);
}

static void on_timer(void *context, struct timer *timer)
{
    struct core *core = context;
    struct poll *poll = CONTAINER_OF(timer, struct poll, timer);
    struct subcloud *subcloud = poll->subcloud;
    bool stalled = core->awake.stalled_ms >= timer->at_ms - POLL_TIMEOUT_MS - ANSWER_MARGIN_MS;
    /* A stall excuses a poll only once, or a controller that stalls often would never find the
     * subcloud dead. */
    poll->excused = poll->request && stalled && !poll->excused;
    if (login_wait_ms(core, poll))
        schedule_next(core, subcloud);
    else if (poll->request && !poll->excused)
        note_failure(core, subcloud, "it did not answer in time", false);
    else
        send_poll(core, subcloud);
}

static void poll_at_once(struct core *core, struct subcloud *subcloud)
{
    struct poll *poll = subcloud->poll;
    poll->request = 0;
    poll->login_ban = (struct deadline){0};
    timers_set(&core->timers, &poll->timer, core->now.mono_ms);
}

static uint64_t access_hash(const struct subcloud *subcloud)
{
    json_t *spec = subcloud->spec.json;
    json_t *keys =
        json_pack("[O?O?O?O?O?s?]", json_object_get(spec, "address"), json_object_get(spec, "port"),
                  json_object_get(spec, "region"), json_object_get(spec, "ca"),
                  json_object_get(spec, "credentials"), starlingx_issuer(&subcloud->spec));
    uint64_t hash = json_hash(keys);
    json_decref(keys);
    return hash;
}

static struct poll *find_or_add_poll(struct subcloud *subcloud)
{
    if (!subcloud->poll) {
        subcloud->poll = NEW(struct poll);
        *subcloud->poll = (struct poll){.subcloud = subcloud, .timer.fire = on_timer};
    }
    return subcloud->poll;
}

void poll_take_denial(struct core *core, struct subcloud *subcloud, struct error *err)
{
    struct poll *poll = find_or_add_poll(subcloud);
    poll->denials++;
    poll->login_ban = deadline_in(core, DENIED_RETRY_MS);
    backlog_add_first(&core->backlog, &subcloud->health.unsaved);
    explain_denial(subcloud, err);
    if (subcloud_is_polled(subcloud)) /* Its `access` may have changed during the login. */
        note_failure(core, subcloud, err->text, true);
}

void poll_free(struct core *core, struct poll *poll)
{
    if (!poll)
        return;
    timers_cancel(&core->timers, &poll->timer);
    json_decref(poll->details);
    free(poll->error);
    free(poll);
}

/* Only an outage and the count of rejected passwords carry over. */
static void start_afresh(struct core *core, struct subcloud *subcloud, uint64_t hash)
{
    struct poll *old = subcloud->poll;
    subcloud->poll = NULL;
    struct poll *poll = find_or_add_poll(subcloud);
    poll->access_hash = hash;
    poll->down = hash && old->down;
    poll->denials = old->denials;
    poll_free(core, old);
    if (poll->denials > 0)
        backlog_add(&core->backlog, &subcloud->health.unsaved);
}

void poll_follow_spec(struct core *core, struct subcloud *subcloud)
{
    uint64_t hash = subcloud_is_polled(subcloud) ? access_hash(subcloud) : 0;
    if (!hash && !subcloud->poll)
        return;
    const struct poll *poll = find_or_add_poll(subcloud);
    if (hash == poll->access_hash) {
        if (hash && !poll->request && poll->timer.at_ms > core->now.mono_ms + interval_ms(subcloud))
            schedule_next(core, subcloud);
        return;
    }
    /* It may be another machine altogether, so what was heard from the old one no longer counts. */
    start_afresh(core, subcloud, hash);
    INDEX_FOREACH(struct audit, audit, &subcloud->target.audits) {
        audit->facts.input_hash = 0;
        audit_restart(core, audit);
    }
    if (hash)
        poll_at_once(core, subcloud);
}

void poll_follow_secret(struct core *core, struct subcloud *subcloud, bool changed)
{
    backlog_add(&core->backlog, &subcloud->health.unsaved);
    if (!changed) {
        if (subcloud->poll->denials >= POLL_DENIALS_MAX)
            subcloud->poll->denials = POLL_DENIALS_MAX - 1;
        return;
    }
    poll_at_once(core, subcloud);
    target_restart_audits(core, &subcloud->target);
}

void poll_follow_issuer(struct core *core, struct subcloud *subcloud)
{
    INDEX_FOREACH(struct audit, audit, &subcloud->target.audits) {
        if (!starlingx_needs_issuer(binding_kind(audit->binding)))
            continue;
        audit->facts.input_hash = 0; /* The facts are from under another root. */
        trouble_clear_failed_fixes(audit);
        audit_restart(core, audit);
    }
}

void poll_save(const struct poll *poll, json_t *record)
{
    if (!poll)
        return;
    if (poll->down)
        json_put_text(record, "poll_error", poll->error ? poll->error : "");
    if (poll->login_ban.mono_ms)
        json_put_int(record, "denied_until_wall_ms", poll->login_ban.wall_ms);
    if (poll->denials)
        json_put_int(record, "denials", poll->denials);
}

void poll_load(const struct core *core, struct subcloud *subcloud, json_t *record)
{
    int64_t denials = json_get_int(record, "denials", 0);
    if (!subcloud->poll && denials == 0)
        return;
    struct poll *poll = find_or_add_poll(subcloud);
    xstrset(&poll->error, json_get_text(record, "poll_error"));
    poll->down = poll->error != NULL;
    poll->login_ban =
        deadline_load(core, json_get_int(record, "denied_until_wall_ms", 0), DENIED_RETRY_MS);
    poll->denials = denials;
}
