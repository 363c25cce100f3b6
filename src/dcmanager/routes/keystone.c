/* As much of Keystone v3 as its clients need to log in.
 *
 * An issued token is "USER:EXPIRY:MAC". Nothing is stored, so logins cost no memory. The MAC covers
 * the hash of the user's own token, so it dies with the user; its key lasts as long as the process.
 */
#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>

#include "api/frame/access.h"
#include "api/frame/listener.h"
#include "base/digest.h"
#include "core/plan.h"
#include "dcmanager/routes/routes.h"
#include "sys/clock.h"

/* An issued token cannot be revoked by itself, so it lasts only this long. After that it gets 401.
 */
#define TOKEN_LIFETIME_MS HOUR_MS

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:[]"

static char *token_for(const struct api_listener *listener, const struct entry *user,
                       int64_t expiry_wall_ms)
{
    unsigned char mac[DIGEST_HEX_LENGTH / 2];
    struct digest written;
    char *claim = xasprintf("%s:%" PRId64 ":%s", user->name, expiry_wall_ms,
                            json_get_text_or(user->body, "token_sha256", ""));
    if (!HMAC(EVP_sha256(), listener->signing_key, sizeof(listener->signing_key),
              (const unsigned char *)claim, strlen(claim), mac, NULL))
        abort();
    free(claim);
    hex_encode(written.hex, mac, sizeof(mac));
    return xasprintf("%s:%" PRId64 ":%s", user->name, expiry_wall_ms, written.hex);
}

static const struct entry *user_of_issued_token(const struct fleet *fleet,
                                                const struct api_listener *listener,
                                                const char *token, int64_t *expiry_wall_ms)
{
    const char *colon = strchr(token, ':');
    char *name = xstrndup(token, (size_t)(colon - token));
    const struct entry *user = index_find(&fleet->users, name);
    free(name);
    *expiry_wall_ms = strtoll(colon + 1, NULL, 10);
    if (!user || *expiry_wall_ms <= clock_now().wall_ms)
        return NULL;
    char *genuine = token_for(listener, user, *expiry_wall_ms);
    size_t length = strlen(genuine);
    bool matches = strlen(token) == length && CRYPTO_memcmp(token, genuine, length) == 0;
    free(genuine);
    return matches ? user : NULL;
}

static const struct entry *user_of_muster_token(const struct fleet *fleet, const char *muster_token)
{
    struct digest hash = digest_of(muster_token, strlen(muster_token));
    return user_authenticate(fleet, hash.hex);
}

const struct entry *dc_authenticate(const struct fleet *fleet, struct http_exchange *exchange)
{
    int64_t expiry_wall_ms;
    const char *token = http_header(exchange, "X-Auth-Token");
    const struct entry *user = NULL;
    if (token && strchr(token, ':'))
        user = user_of_issued_token(fleet, http_context(exchange), token, &expiry_wall_ms);
    if (!user)
        http_refuse(exchange, 401,
                    "X-Auth-Token is missing, wrong or expired; log in at /v3/auth/tokens");
    return user;
}

/* A token that is traded for another passes on its expiry, so that trading cannot prolong it. */
static const struct entry *log_in(const struct request *request, json_t *identity,
                                  int64_t *expiry_wall_ms)
{
    const struct fleet *fleet = core_fleet(request->core);
    const char *token = json_get_text(json_object_get(identity, "token"), "id");
    if (token && strchr(token, ':'))
        return user_of_issued_token(fleet, http_context(request->exchange), token, expiry_wall_ms);
    *expiry_wall_ms = clock_now().wall_ms + TOKEN_LIFETIME_MS;
    if (token)
        return user_of_muster_token(fleet, token);
    json_t *claimed = json_object_get(json_object_get(identity, "password"), "user");
    const char *name = json_get_text_or(claimed, "name", json_get_text(claimed, "id"));
    const struct entry *user =
        user_of_muster_token(fleet, json_get_text_or(claimed, "password", ""));
    return user && text_equal(user->name, name) ? user : NULL;
}

/* This listener, as the client reached it. To be freed. */
static char *own_url(const struct http_exchange *exchange, struct error *err)
{
    const struct api_listener *listener = http_context(exchange);
    const char *host = http_header(exchange, "Host");
    if (!host || !*host || host[strspn(host, HOST_CHARACTERS)]) {
        error_invalid(err, "the Host header must hold this listener's name and port");
        return NULL;
    }
    return xasprintf("%s://%s", listener->secure ? "https" : "http", host);
}

/* RegionOne is the region of a system controller's usual environment. It is also the only way for
 * `software deploy` to learn why it is refused: in SystemController, the client does not ask. */
static json_t *endpoints_at(const char *url, const char *path)
{
    static const char *const regions[] = {"SystemController", "RegionOne"};
    static const char *const interfaces[] = {"internal", "public", "admin"};
    json_t *endpoints = json_array();
    for (size_t i = 0; i < ARRAY_LEN(regions); i++) {
        for (size_t j = 0; j < ARRAY_LEN(interfaces); j++)
            json_array_append_new(endpoints,
                                  json_pack("{ss ss ss ss+}", "interface", interfaces[j], "region",
                                            regions[i], "region_id", regions[i], "url", url, path));
    }
    return endpoints;
}

static json_t *catalog_at(const char *url)
{
    static const struct {
        const char *type, *path;
    } services[] = {{"dcmanager", "/v1.0"}, {"patching", "/"}, {"identity", "/v3"}, {"usm", "/v1"}};
    json_t *catalog = json_array();
    for (size_t i = 0; i < ARRAY_LEN(services); i++)
        json_array_append_new(catalog, json_pack("{ss ss so}", "type", services[i].type, "name",
                                                 services[i].type, "endpoints",
                                                 endpoints_at(url, services[i].path)));
    return catalog;
}

static json_t *view_token(const struct entry *user, int64_t expiry_wall_ms, const char *url)
{
    return json_pack("{s{so so s[s] s{ss ss} s{ss ss} s[{sO}] so}}", "token", "issued_at",
                     json_time(clock_now().wall_ms), "expires_at", json_time(expiry_wall_ms),
                     "methods", "password", "user", "id", user->name, "name", user->name, "project",
                     "id", "admin", "name", "admin", "roles", "name",
                     json_object_get(user->body, "role"), "catalog", catalog_at(url));
}

static int issue(struct request *request, struct error *err)
{
    struct http_exchange *exchange = request->exchange;
    json_t *identity = json_object_get(json_object_get(request->body, "auth"), "identity");
    if (!json_is_object(identity))
        return error_invalid(err, "the body has no auth.identity");
    if (api_check_ready(request->api, err) < 0)
        return -1;
    int64_t expiry_wall_ms;
    const struct entry *user = log_in(request, identity, &expiry_wall_ms);
    if (!user) {
        http_refuse(exchange, 401,
                    "the login is wrong: OS_USERNAME must be a Muster user, and OS_PASSWORD that "
                    "user's token");
        return 0;
    }
    char *url = own_url(exchange, err);
    if (!url)
        return -1;
    struct buf body = {0};
    char *token = token_for(http_context(exchange), user, expiry_wall_ms);
    answer_with(&body, view_token(user, expiry_wall_ms, url));
    http_reply(exchange, 201, "application/json", &body);
    http_reply_header(exchange, "X-Subject-Token", token);
    free(token);
    free(url);
    return 0;
}

static int discover(struct request *request, struct buf *out, struct error *err)
{
    char *url = own_url(request->exchange, err);
    if (!url)
        return -1;
    json_t *version = json_pack("{ss ss s[{ss ss+}]}", "id", "v3.14", "status", "stable", "links",
                                "rel", "self", "href", url, "/v3/");
    free(url);
    if (text_equal(request->route->path, "/"))
        return answer_with(out, json_pack("{s{s[o]}}", "versions", "values", version));
    return answer_with(out, json_pack("{so}", "version", version));
}

const struct route dc_keystone_routes[] = {
    {"GET", "/", ROLE_ANYONE, .answer = discover, .status = 300},
    {"GET", "/v3/?", ROLE_ANYONE, .answer = discover},
    {"POST", "/v3/auth/tokens", ROLE_ANYONE, .body = BODY_TINY, .stream = issue},
    {0},
};
