#include "core/poll.h"

#include <stdlib.h>
#include <string.h>

#include "core/core.h"

#define FAILURES_BEFORE_OFFLINE 2
#define ANSWER_MARGIN_MS (5 * SECOND_MS)
#define ERROR_BYTES_MAX 512

bool subcloud_is_polled(const struct subcloud *subcloud)
{
    return access_is_polled(subcloud->spec.access);
}

json_t *poll_site(const struct core *core, const struct subcloud *subcloud, struct error *err)
{
    const char *name = json_get_text(subcloud->spec.json, "credentials");
    if (!name || !subcloud->spec.address) {
        error_invalid(err, "the subcloud has no `%s`; give it one",
                      name ? "address" : "credentials");
        return NULL;
    }
    const struct entry *secret = fleet_entry(&core->fleet.secrets, "secret", name, err);
    if (!secret)
        return NULL;
    json_t *site = json_copy(subcloud->spec.json);
    json_put_text(site, "name", subcloud->name);
    json_object_set(site, "secret", json_object_get(secret->body, "value"));
    const char *issuer = subcloud->spec.issuer;
    if (issuer && (secret = index_find(&core->fleet.secrets, issuer)))
        json_object_set(site, "issuer_secret", json_object_get(secret->body, "value"));
    return site;
}

static int64_t interval_ms(const struct subcloud *subcloud)
{
    json_t *heartbeat = json_object_get(subcloud->group->spec.json, "heartbeat");
    return json_get_duration_ms(heartbeat, "period", POLL_INTERVAL_MS);
}

/* A dead subcloud is asked as often as a live one, so that its return is seen as soon. */
static void schedule(struct core *core, struct subcloud *subcloud)
{
    int64_t wait_ms = interval_ms(subcloud);
    wait_ms -= rng_between(&core->rng, 0, wait_ms / 10);
    timers_set(&core->timers, &subcloud->poll.timer, core->now.mono_ms + wait_ms);
}

static void note_failure(struct core *core, struct subcloud *subcloud, const char *text, bool final)
{
    struct poll *poll = &subcloud->poll;
    char clean[ERROR_BYTES_MAX];
    text_clean(clean, sizeof(clean), text, strlen(text));
    bool news = poll->failures < FAILURES_BEFORE_OFFLINE || !text_equal(poll->error, clean);
    xstrset(&poll->error, clean);
    poll->request = 0;
    if (++poll->failures >= FAILURES_BEFORE_OFFLINE || final) {
        poll->online = false;
        poll->down = true;
        json_hold(&poll->details, NULL);
    }
    if (news)
        health_touch(core, subcloud);
    schedule(core, subcloud);
}

void poll_answered(struct core *core, const char *name, const struct probe_result *result,
                   struct instant now)
{
    core_advance(core, now);
    struct subcloud *subcloud = index_find(&core->fleet.subclouds, name);
    if (!subcloud || !result->request || result->request != subcloud->poll.request)
        return;
    struct poll *poll = &subcloud->poll;
    if (!result->facts) {
        note_failure(core, subcloud, result->error ? result->error : "no reason was given", false);
        return;
    }
    if (poll->denials > 0)
        backlog_add(&core->backlog, &subcloud->health.unsaved);
    if (!poll->online || poll->failures > 0)
        health_touch(core, subcloud);
    poll->online = true;
    poll->down = false;
    poll->request = poll->failures = 0;
    poll->denials = 0;
    poll->login_ban = (struct deadline){0};
    poll->answered_wall_ms = core->now.wall_ms;
    xstrset(&poll->error, NULL);
    json_hold(&poll->details, result->facts);
    schedule(core, subcloud);
}

static void await_answer(struct core *core, struct poll *poll)
{
    timers_set(&core->timers, &poll->timer, core->now.mono_ms + POLL_TIMEOUT_MS + ANSWER_MARGIN_MS);
}

bool poll_moved(struct core *core, const char *name, uint64_t request, enum probe_stage stage,
                struct instant now)
{
    core_advance(core, now);
    struct subcloud *subcloud = index_find(&core->fleet.subclouds, name);
    if (!subcloud || subcloud->poll.request != request)
        return false;
    if (stage == PROBE_STARTED)
        await_answer(core, &subcloud->poll);
    else
        timers_cancel(&core->timers, &subcloud->poll.timer);
    return true;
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
        subcloud->poll.denials >= POLL_DENIALS_MAX
            ? "so as not to lock the user, no more tries come until the secret is set again"
            : "the next try is an hour later, or as soon as the secret changes");
}

int poll_check_login(struct core *core, const char *name, struct instant now, struct error *err)
{
    core_advance(core, now);
    const struct subcloud *subcloud = fleet_subcloud(&core->fleet, name, err);
    if (!subcloud)
        return -1;
    return login_wait_ms(core, &subcloud->poll) ? explain_denial(subcloud, err) : 0;
}

void poll_denied(struct core *core, const char *name, struct instant now, struct error *err)
{
    core_advance(core, now);
    struct subcloud *subcloud = fleet_subcloud(&core->fleet, name, err);
    if (!subcloud)
        return;
    subcloud->poll.denials++;
    subcloud->poll.login_ban = deadline_in(core, DENIED_RETRY_MS);
    backlog_add_first(&core->backlog, &subcloud->health.unsaved);
    explain_denial(subcloud, err);
    note_failure(core, subcloud, err->text, true);
}

static void ask(struct core *core, struct subcloud *subcloud)
{
    struct error err;
    struct poll *poll = &subcloud->poll;
    json_t *site = poll_site(core, subcloud, &err);
    if (!site) {
        note_failure(core, subcloud, err.text, true);
        return;
    }
    poll->request = ++core->last_request;
    actions_push(&core->actions,
                 (struct action){.type = ACTION_POLL,
                                 .text = xstrdup(subcloud->name),
                                 .body = json_pack("{so}", "site", site),
                                 .probe = {.request = poll->request,
                                           .timeout_ms = POLL_TIMEOUT_MS,
                                           .suspect = poll->failures > 0 || poll->down,
                                           .untried = !poll->answered_wall_ms}});
    await_answer(core, poll);
}

static void on_timer(void *context, struct timer *timer)
{
    struct core *core = context;
    struct subcloud *subcloud = CONTAINER_OF(timer, struct subcloud, poll.timer);
    struct poll *poll = &subcloud->poll;
    bool stalled = core->attention.stalled_ms >= timer->at_ms - POLL_TIMEOUT_MS - ANSWER_MARGIN_MS;
    /* Only once, or a controller that stalls often would never find the subcloud dead. */
    poll->excused = poll->request && stalled && !poll->excused;
    if (login_wait_ms(core, poll))
        schedule(core, subcloud);
    else if (poll->request && !poll->excused)
        note_failure(core, subcloud, "it did not answer in time", false);
    else
        ask(core, subcloud);
}

static void restart(struct core *core, struct subcloud *subcloud)
{
    struct poll *poll = &subcloud->poll;
    poll->request = 0;
    poll->login_ban = (struct deadline){0};
    poll->timer.fire = on_timer;
    timers_set(&core->timers, &poll->timer, core->now.mono_ms);
}

static uint64_t site_hash(const struct subcloud *subcloud)
{
    json_t *spec = subcloud->spec.json;
    json_t *site =
        json_pack("[O?O?O?O?O?s?]", json_object_get(spec, "address"), json_object_get(spec, "port"),
                  json_object_get(spec, "region"), json_object_get(spec, "ca"),
                  json_object_get(spec, "credentials"), subcloud->spec.issuer);
    uint64_t hash = json_hash(site);
    json_decref(site);
    return hash;
}

void poll_follow_spec(struct core *core, struct subcloud *subcloud)
{
    struct poll *poll = &subcloud->poll;
    uint64_t hash = subcloud_is_polled(subcloud) ? site_hash(subcloud) : 0;
    if (hash == poll->site_hash) {
        if (hash && !poll->request && poll->timer.at_ms > core->now.mono_ms + interval_ms(subcloud))
            schedule(core, subcloud);
        return;
    }
    /* It may be another machine altogether, so what was heard from the old one no longer counts. */
    struct poll fresh = {.site_hash = hash, .down = hash && poll->down, .denials = poll->denials};
    poll_fini(core, poll);
    *poll = fresh;
    if (fresh.denials > 0)
        backlog_add(&core->backlog, &subcloud->health.unsaved);
    INDEX_FOREACH(struct audit, audit, &subcloud->audits) {
        audit->facts.input_hash = 0;
        audit_restart(core, audit);
    }
    if (hash)
        restart(core, subcloud);
}

void poll_follow_secret(struct core *core, struct subcloud *subcloud, bool changed)
{
    backlog_add(&core->backlog, &subcloud->health.unsaved);
    if (!changed) {
        if (subcloud->poll.denials >= POLL_DENIALS_MAX)
            subcloud->poll.denials = POLL_DENIALS_MAX - 1;
        return;
    }
    restart(core, subcloud);
    INDEX_FOREACH(struct audit, audit, &subcloud->audits)
        audit_restart(core, audit);
}

void poll_follow_issuer(struct core *core, struct subcloud *subcloud)
{
    INDEX_FOREACH(struct audit, audit, &subcloud->audits) {
        if (!audit->binding->kind->needs_issuer)
            continue;
        audit->facts.input_hash = 0; /* They were gathered under another root. */
        renewal_forget_failures(audit);
        audit_restart(core, audit);
    }
}

void poll_fini(struct core *core, struct poll *poll)
{
    timers_cancel(&core->timers, &poll->timer);
    json_decref(poll->details);
    free(poll->error);
}
