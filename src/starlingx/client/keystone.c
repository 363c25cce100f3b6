#include "starlingx/client/keystone.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "base/json_foreign.h"
#include "http/client.h"
#include "probes/net/trust.h"
#include "starlingx/client/issuer.h"
#include "sys/clock.h"

#define DEFAULT_PORT 5001
#define LOGIN_TIMEOUT_MS (15 * SECOND_MS)
#define REPLY_BYTES_MAX ((size_t)256 << 10)
#define REPLY_VALUES_MAX 50000 /* Few, since the reply is read on the loop. */
#define RENEW_AT_PERCENT 85    /* Of a token's life. */
#define SWEEP_MS HOUR_MS
#define HTTP_CREATED 201
#define HTTP_UNAUTHORIZED 401

struct session {
    char *subcloud;
    struct keystone *keystone;
    uint64_t site_hash; /* Of what the pass, or the login under way, was asked for with. */
    char *region;
    struct pass pass;
    int64_t asked_ms, renew_ms;
    struct http_call *login;
    struct list waiters;
    UT_hash_handle hh;
};

struct keystone {
    struct core *core;
    struct http_client *http;
    struct trust_cache *trust_cache;
    struct session *sessions;
    uint64_t last_serial;
    struct event *sweep;
};

static void drop_pass(struct session *session)
{
    free(session->pass.token);
    catalog_fini(&session->pass.catalog);
    X509_STORE_free(session->pass.trusted);
    session->pass = (struct pass){0};
}

static void session_free(struct session *session)
{
    HASH_DEL(session->keystone->sessions, session);
    http_call_cancel(session->login);
    drop_pass(session);
    free(session->region);
    free(session->subcloud);
    free(session);
}

static struct session *session_of(struct keystone *keystone, const char *subcloud)
{
    struct session *session;
    HASH_FIND_STR(keystone->sessions, subcloud, session);
    if (session)
        return session;
    session = NEW(struct session);
    *session = (struct session){.subcloud = xstrdup(subcloud), .keystone = keystone};
    list_init(&session->waiters);
    HASH_ADD_STR(keystone->sessions, subcloud, session);
    return session;
}

/* How to reach the subcloud now, whatever held when the work was asked for. */
static json_t *present_site(const struct core *core, const char *name, struct error *err)
{
    const struct subcloud *subcloud = fleet_subcloud(&core->fleet, name, err);
    if (subcloud && !subcloud_is_polled(subcloud)) {
        error_as(err, ERROR_NOT_FOUND, "%s no longer has `access: starlingx`", name);
        return NULL;
    }
    return subcloud ? poll_site(core, subcloud, err) : NULL;
}

static uint64_t hash_of(json_t *site)
{
    static const char *const keys[] = {"address", "port",   "region",
                                       "ca",      "secret", "issuer_secret"};
    json_t *parts = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_set(parts, keys[i], json_object_get(site, keys[i]));
    uint64_t hash = json_hash(parts);
    json_decref(parts);
    return hash;
}

static bool is_outdated(const struct session *session)
{
    struct error ignored;
    json_t *site = present_site(session->keystone->core, session->subcloud, &ignored);
    bool outdated = !site || hash_of(site) != session->site_hash;
    json_decref(site);
    return outdated;
}

/* Both dates are Keystone's own, so a subcloud's wrong clock does no harm. */
static int take_token(struct session *session, const char *text, json_t *token, struct error *err)
{
    int64_t issued_wall_ms, expires_wall_ms;
    if (!text || !*text ||
        time_parse(json_get_text_or(token, "issued_at", ""), &issued_wall_ms, err) < 0 ||
        time_parse(json_get_text_or(token, "expires_at", ""), &expires_wall_ms, err) < 0)
        return error_set(err, "Keystone's answer lacks the token or its dates");
    if (catalog_read(&session->pass.catalog, json_object_get(token, "catalog"), session->region,
                     session->subcloud, err) < 0)
        return -1;
    int64_t life_ms = min_ms(expires_wall_ms - issued_wall_ms, DAY_MS);
    session->renew_ms = session->asked_ms + life_ms * RENEW_AT_PERCENT / 100;
    session->pass.token = xstrdup(text);
    session->pass.serial = ++session->keystone->last_serial;
    return 0;
}

/* The body of a refusal is never quoted: it may repeat the password. */
static int read_login(struct session *session, const struct http_response *response,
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

/* Give each waiter the error; or else the pass, unless an earlier waiter has begun to replace it.
 */
static void wake_waiters(struct session *session, const struct error *err)
{
    struct list waiters, *link;
    list_init(&waiters);
    while ((link = list_pop(&session->waiters)))
        list_append(&waiters, link);
    while ((link = list_pop(&waiters))) {
        struct pass_waiter *waiter = CONTAINER_OF(link, struct pass_waiter, link);
        if (err || session->pass.serial)
            waiter->ready(waiter, err ? NULL : &session->pass, err);
        else
            keystone_get_pass(session->keystone, session->subcloud, 0, waiter);
    }
}

static void login_ended(void *context, const struct http_response *response,
                        const struct error *failure)
{
    struct session *session = context;
    struct error err;
    session->login = NULL;
    if (is_outdated(session))
        wake_waiters(session, NULL); /* They find no pass, and ask again. */
    else if (failure)
        wake_waiters(session, failure);
    else
        wake_waiters(session, read_login(session, response, &err) < 0 ? &err : NULL);
}

static int write_login(struct buf *out, json_t *site, struct error *err)
{
    json_t *secret = json_parse_secret(json_get_text(site, "secret"));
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
                             json_get_text(site, "credentials"));
    json_write(out, login);
    json_decref(login);
    return 0;
}

static int load_trust(struct session *session, json_t *site, struct error *err)
{
    char *pem = issuer_trust_pem(site);
    if (!pem)
        return 0;
    session->pass.trusted = trust_get(session->keystone->trust_cache, pem, err);
    free(pem);
    return session->pass.trusted ? 0 : -1;
}

static int start_login(struct session *session, json_t *site, struct error *err)
{
    struct keystone *keystone = session->keystone;
    const char *host = json_get_text(site, "address");
    struct buf body = {0};
    drop_pass(session);
    if (poll_check_login(keystone->core, session->subcloud, clock_now(), err) < 0 ||
        load_trust(session, site, err) < 0 || write_login(&body, site, err) < 0)
        return -1;

    session->site_hash = hash_of(site);
    session->asked_ms = clock_mono_ms();
    xstrset(&session->region, json_get_text(site, "region"));
    bool is_ipv6 = strchr(host, ':') != NULL;
    char *url = xasprintf("https://%s%s%s:%d/v3/auth/tokens", is_ipv6 ? "[" : "", host,
                          is_ipv6 ? "]" : "", (int)json_get_int(site, "port", DEFAULT_PORT));
    const struct http_request request = {
        .url = url,
        .headers = (const char *const[]){"Content-Type: application/json",
                                         "Accept: application/json", NULL},
        .body = &body,
        .timeout_ms = LOGIN_TIMEOUT_MS,
        .reply_bytes_max = REPLY_BYTES_MAX,
        .kept_header = "X-Subject-Token",
        .trusted = session->pass.trusted};
    session->login = http_call_start(keystone->http, &request, login_ended, session, err);
    buf_fini(&body);
    free(url);
    return session->login ? 0 : -1;
}

void keystone_get_pass(struct keystone *keystone, const char *subcloud, uint64_t spurned,
                       struct pass_waiter *waiter)
{
    struct error err;
    json_t *site = present_site(keystone->core, subcloud, &err);
    if (!site) {
        waiter->ready(waiter, NULL, &err);
        return;
    }
    struct session *session = session_of(keystone, subcloud);
    bool same_site = hash_of(site) == session->site_hash;
    if (!same_site) { /* The old address may never answer. Its waiters get the new login's pass. */
        http_call_cancel(session->login);
        session->login = NULL;
    }
    if (same_site && session->pass.serial && session->pass.serial != spurned &&
        clock_mono_ms() < session->renew_ms) {
        waiter->ready(waiter, &session->pass, NULL);
    } else {
        list_append(&session->waiters, &waiter->link);
        if (!session->login && start_login(session, site, &err) < 0)
            wake_waiters(session, &err);
    }
    json_decref(site);
}

/* Forget tokens that nobody has renewed, such as those of deleted subclouds. */
static void sweep(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct keystone *keystone = argument;
    struct session *session, *next;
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
    struct session *session, *next;
    HASH_ITER(hh, keystone->sessions, session, next) {
        session_free(session);
    }
    event_free(keystone->sweep);
    http_client_free(keystone->http);
    trust_cache_free(keystone->trust_cache);
    free(keystone);
}
