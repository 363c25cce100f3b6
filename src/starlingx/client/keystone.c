#include "starlingx/client/keystone.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "base/json_foreign.h"
#include "core/outbound.h"
#include "http/client.h"
#include "probes/net/trust.h"
#include "starlingx/client/issuer.h"
#include "sys/clock.h"

#define DEFAULT_PORT 5001

/* A login outlives the operation that asked for it, so it has its own timeout. Its waiters then
 * fail. */
#define LOGIN_TIMEOUT_MS (15 * SECOND_MS)

/* Keystone's reply is parsed on the loop, so it must be small. Beyond either bound the login fails.
 */
#define REPLY_BYTES_MAX ((size_t)256 << 10)
#define REPLY_VALUES_MAX 50000

/* A token is replaced at this point of its life, so that it does not expire during an operation. */
#define RENEW_AT_PERCENT 85

#define SWEEP_MS HOUR_MS
#define HTTP_CREATED 201
#define HTTP_UNAUTHORIZED 401

struct keystone_session {
    char *subcloud;
    struct keystone *keystone;
    uint64_t settings_hash; /* Of the settings that the grant or the login was made with. */
    char *region;
    struct keystone_grant grant;
    int64_t asked_ms, renew_ms;
    struct http_call *login;
    struct list waiters;
    UT_hash_handle hh;
};

struct keystone {
    struct core *core;
    struct http_client *http;
    struct trust_cache *trust_cache;
    struct keystone_session *sessions;
    uint64_t last_serial;
    struct event *sweep;
};

static void drop_grant(struct keystone_session *session)
{
    free(session->grant.token);
    catalog_fini(&session->grant.catalog);
    X509_STORE_free(session->grant.trusted);
    session->grant = (struct keystone_grant){0};
}

static void session_free(struct keystone_session *session)
{
    HASH_DEL(session->keystone->sessions, session);
    http_call_cancel(session->login);
    drop_grant(session);
    free(session->region);
    free(session->subcloud);
    free(session);
}

static struct keystone_session *session_of(struct keystone *keystone, const char *subcloud)
{
    struct keystone_session *session;
    HASH_FIND_STR(keystone->sessions, subcloud, session);
    if (session)
        return session;
    session = NEW(struct keystone_session);
    *session = (struct keystone_session){.subcloud = xstrdup(subcloud), .keystone = keystone};
    list_init(&session->waiters);
    HASH_ADD_STR(keystone->sessions, subcloud, session);
    return session;
}

/* How to reach the subcloud now, which may have changed since the work was asked for. */
static json_t *current_settings(const struct core *core, const char *name, struct error *err)
{
    const struct subcloud *subcloud = fleet_subcloud(core_fleet(core), name, err);
    if (subcloud && !subcloud_is_polled(subcloud)) {
        error_as(err, ERROR_NOT_FOUND, "%s no longer has `access: starlingx`", name);
        return NULL;
    }
    return subcloud ? poll_login_details(core, subcloud, err) : NULL;
}

static uint64_t hash_of(json_t *settings)
{
    static const char *const keys[] = {"address", "port",   "region",
                                       "ca",      "secret", "issuer_secret"};
    json_t *parts = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_set(parts, keys[i], json_object_get(settings, keys[i]));
    uint64_t hash = json_hash(parts);
    json_decref(parts);
    return hash;
}

static bool is_outdated(const struct keystone_session *session)
{
    struct error ignored;
    json_t *settings = current_settings(session->keystone->core, session->subcloud, &ignored);
    bool outdated = !settings || hash_of(settings) != session->settings_hash;
    json_decref(settings);
    return outdated;
}

/* Both dates are Keystone's own, so a subcloud's wrong clock does no harm. */
static int take_token(struct keystone_session *session, const char *text, json_t *token,
                      struct error *err)
{
    int64_t issued_wall_ms, expires_wall_ms;
    if (!text || !*text ||
        time_parse(json_get_text_or(token, "issued_at", ""), &issued_wall_ms, err) < 0 ||
        time_parse(json_get_text_or(token, "expires_at", ""), &expires_wall_ms, err) < 0)
        return error_set(err, "Keystone's answer lacks the token or its dates");
    if (catalog_read(&session->grant.catalog, json_object_get(token, "catalog"), session->region,
                     session->subcloud, err) < 0)
        return -1;
    int64_t life_ms = min_ms(expires_wall_ms - issued_wall_ms, DAY_MS);
    session->renew_ms = session->asked_ms + life_ms * RENEW_AT_PERCENT / 100;
    session->grant.token = xstrdup(text);
    session->grant.serial = ++session->keystone->last_serial;
    return 0;
}

/* The body of a refusal is never quoted: it may repeat the password. */
static int read_login(struct keystone_session *session, const struct http_response *response,
                      struct error *err)
{
    if (response->status == HTTP_UNAUTHORIZED) {
        poll_denied(session->keystone->core, session->subcloud, clock_now(), err);
        return -1;
    }
    if (response->status != HTTP_CREATED)
        return error_as(err, response->status / 100 == 5 ? ERROR_UNAVAILABLE : ERROR_FAILED,
                        "Keystone answered the login with status %ld", response->status);
    size_t values_left = REPLY_VALUES_MAX;
    json_t *reply = json_foreign_parse(&response->body, &values_left, err);
    if (!reply)
        return error_prefix(err, "Keystone's answer to the login");
    int rc = take_token(session, response->header, json_object_get(reply, "token"), err);
    json_decref(reply);
    return rc;
}

/* Give each waiter the error; or else the grant, unless an earlier waiter has begun to replace it.
 */
static void wake_waiters(struct keystone_session *session, const struct error *err)
{
    struct list waiters, *link;
    list_init(&waiters);
    while ((link = list_pop(&session->waiters)))
        list_append(&waiters, link);
    while ((link = list_pop(&waiters))) {
        struct grant_waiter *waiter = CONTAINER_OF(link, struct grant_waiter, link);
        if (err || session->grant.serial)
            waiter->ready(waiter, err ? NULL : &session->grant, err);
        else
            keystone_get_grant(session->keystone, session->subcloud, 0, waiter);
    }
}

static void login_ended(void *context, const struct http_response *response,
                        const struct error *failure)
{
    struct keystone_session *session = context;
    struct error err;
    session->login = NULL;
    if (is_outdated(session))
        wake_waiters(session, NULL); /* The waiters find no grant, and ask again. */
    else if (failure)
        wake_waiters(session, failure);
    else
        wake_waiters(session, read_login(session, response, &err) < 0 ? &err : NULL);
}

static int write_login(struct buf *out, json_t *settings, struct error *err)
{
    json_t *secret = json_parse_secret(json_get_text(settings, "secret"));
    /* StarlingX gives `admin` a role only in the project of that name. */
    const char *user = json_get_text(secret, "username");
    const char *project =
        json_get_text_or(secret, "project", text_equal(user, "admin") ? "admin" : "services");
    json_t *login = json_pack("{s{s{s[s] s{s{ss ss s{ss}}}} s{s{ss s{ss}}}}}", "auth", "identity",
                              "methods", "password", "password", "user", "name", user, "password",
                              json_get_text(secret, "password"), "domain", "name", "Default",
                              "scope", "project", "name", project, "domain", "name", "Default");
    json_decref(secret);
    if (!login)
        return error_invalid(err, "the secret %s must be JSON with \"username\" and \"password\"",
                             json_get_text(settings, "credentials"));
    json_write(out, login);
    json_decref(login);
    return 0;
}

static int load_trust(struct keystone_session *session, json_t *settings, struct error *err)
{
    char *pem = issuer_trust_pem(settings);
    if (!pem)
        return 0;
    session->grant.trusted = trust_get(session->keystone->trust_cache, pem, err);
    free(pem);
    return session->grant.trusted ? 0 : -1;
}

static int start_login(struct keystone_session *session, json_t *settings, struct error *err)
{
    struct keystone *keystone = session->keystone;
    const char *host = json_get_text(settings, "address");
    struct buf body = {0};
    drop_grant(session);
    if (poll_check_login(keystone->core, session->subcloud, clock_now(), err) < 0 ||
        load_trust(session, settings, err) < 0 || write_login(&body, settings, err) < 0)
        return -1;

    session->settings_hash = hash_of(settings);
    session->asked_ms = clock_mono_ms();
    xstrset(&session->region, json_get_text(settings, "region"));
    bool is_ipv6 = strchr(host, ':') != NULL;
    char *url = xasprintf("https://%s%s%s:%d/v3/auth/tokens", is_ipv6 ? "[" : "", host,
                          is_ipv6 ? "]" : "", (int)json_get_int(settings, "port", DEFAULT_PORT));
    const struct http_request request = {
        .url = url,
        .headers = (const char *const[]){"Content-Type: application/json",
                                         "Accept: application/json", NULL},
        .body = &body,
        .timeout_ms = LOGIN_TIMEOUT_MS,
        .reply_bytes_max = REPLY_BYTES_MAX,
        .kept_header = "X-Subject-Token",
        .trusted = session->grant.trusted};
    session->login = http_call_start(keystone->http, &request, login_ended, session, err);
    buf_fini(&body);
    free(url);
    return session->login ? 0 : -1;
}

void keystone_get_grant(struct keystone *keystone, const char *subcloud, uint64_t rejected_serial,
                        struct grant_waiter *waiter)
{
    struct error err;
    json_t *settings = current_settings(keystone->core, subcloud, &err);
    if (!settings) {
        waiter->ready(waiter, NULL, &err);
        return;
    }
    struct keystone_session *session = session_of(keystone, subcloud);
    bool same_settings = hash_of(settings) == session->settings_hash;
    if (!same_settings) { /* The old address may never answer. Its waiters get the new login's
                             grant. */
        http_call_cancel(session->login);
        session->login = NULL;
    }
    if (same_settings && session->grant.serial && session->grant.serial != rejected_serial &&
        clock_mono_ms() < session->renew_ms) {
        waiter->ready(waiter, &session->grant, NULL);
    } else {
        list_append(&session->waiters, &waiter->link);
        if (!session->login && start_login(session, settings, &err) < 0)
            wake_waiters(session, &err);
    }
    json_decref(settings);
}

/* Forget tokens that nobody has renewed, such as those of deleted subclouds. */
static void sweep(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct keystone *keystone = argument;
    struct keystone_session *session, *next;
    HASH_ITER(hh, keystone->sessions, session, next) {
        if (!session->login && clock_mono_ms() >= session->renew_ms)
            session_free(session);
    }
}

struct keystone *keystone_new(struct event_base *loop, struct core *core, struct error *err)
{
    struct http_client *http = http_client_new(loop, err);
    if (!http)
        return NULL;
    struct keystone *keystone = NEW(struct keystone);
    *keystone = (struct keystone){.core = core,
                                  .http = http,
                                  .trust_cache = trust_cache_new(),
                                  .sweep = event_new(loop, -1, EV_PERSIST, sweep, keystone)};
    struct timeval period = clock_timeval(SWEEP_MS);
    event_add(keystone->sweep, &period);
    return keystone;
}

void keystone_free(struct keystone *keystone)
{
    if (!keystone)
        return;
    struct keystone_session *session, *next;
    HASH_ITER(hh, keystone->sessions, session, next) {
        session_free(session);
    }
    event_free(keystone->sweep);
    http_client_free(keystone->http);
    trust_cache_free(keystone->trust_cache);
    free(keystone);
}
