#include "api/resources/dashboard.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "api/frame/request.h"
#include "sys/clock.h"
#include "sys/net.h"

/* Trusted types make the browser refuse to parse any string as markup, whatever a script tries. */
#define POLICY                                                                          \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "         \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static const char *content_type(const char *path)
{
    const char *ending = strrchr(path, '.');
    return text_equal(ending, ".js")    ? "text/javascript; charset=utf-8"
           : text_equal(ending, ".css") ? "text/css; charset=utf-8"
           : text_equal(ending, ".svg") ? "image/svg+xml"
                                        : "text/html; charset=utf-8";
}

bool dashboard_serve(struct http_exchange *exchange)
{
    const char *method = http_method(exchange), *path = http_path(exchange);
    const struct asset *asset = dashboard_assets;
    while (asset->path && !text_equal(asset->path, text_equal(path, "/") ? "/index.html" : path))
        asset++;
    if (!asset->path || !(text_equal(method, "GET") || text_equal(method, "HEAD")))
        return false;

    struct buf body = {0};
    buf_add(&body, asset->bytes, asset->length);
    http_reply(exchange, 200, content_type(asset->path), &body);
    http_reply_header(exchange, "Content-Security-Policy", POLICY);
    http_reply_header(exchange, "Referrer-Policy", "no-referrer");
    return true;
}

void dashboard_set_socket(struct dashboard *dashboard, int listening_fd, bool https)
{
    int family = AF_UNIX;
    getsockopt(listening_fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
    if (family == AF_UNIX)
        return;
    char *address = net_local_address(listening_fd);
    bool wildcard = text_starts_with(address, "0.0.0.0:") || text_starts_with(address, "[::]:");
    free(dashboard->url);
    dashboard->url = xasprintf("http%s://%s%s", https ? "s" : "", wildcard ? "127.0.0.1" : "",
                               wildcard ? strrchr(address, ':') : address);
    free(address);
}

static void forget(struct sign_in_code *code)
{
    if (code->token)
        OPENSSL_cleanse(code->token, strlen(code->token));
    xstrset(&code->token, NULL);
}

void dashboard_fini(struct dashboard *dashboard)
{
    for (size_t i = 0; i < SIGN_IN_CODES_MAX; i++)
        forget(&dashboard->codes[i]);
    free(dashboard->url);
}

static int create_code(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct dashboard *dashboard = &request->api->dashboard;
    struct sign_in_code *code = &dashboard->codes[dashboard->next_code++ % SIGN_IN_CODES_MAX];
    struct instant now = clock_now();
    request->secret = api_token_new();
    forget(code);
    *code = (struct sign_in_code){.hash = digest_of(request->secret, strlen(request->secret)),
                                  .token = xstrdup(api_bearer_token(request->exchange)),
                                  .expires_ms = now.mono_ms + SIGN_IN_CODE_MS};
    return answer_with(out, json_pack("{ss ss? so}", "code", request->secret, "url", dashboard->url,
                                      "expires_at", json_time(now.wall_ms + SIGN_IN_CODE_MS)));
}

static int redeem_code(struct request *request, struct buf *out, struct error *err)
{
    const char *given = json_get_text(request->body, "code");
    struct digest hash = digest_of(given, strlen(given));
    json_t *answer = NULL;
    for (size_t i = 0; i < SIGN_IN_CODES_MAX; i++) {
        struct sign_in_code *code = &request->api->dashboard.codes[i];
        bool expired = clock_mono_ms() >= code->expires_ms;
        bool matches = text_equal(code->hash.hex, hash.hex);
        if (code->token && matches && !expired)
            answer = json_pack("{ss}", "token", code->token);
        if (matches || expired)
            forget(code);
    }
    return answer ? answer_with(out, answer)
                  : error_as(err, ERROR_DENIED,
                             "this sign-in link has been used or has expired; run `muster "
                             "dashboard` for a new one");
}

static const struct field code_keys[] = {
    {.name = "code", .type = FIELD_TEXT, .flags = FIELD_REQUIRED},
    {0},
};

const struct route dashboard_routes[] = {
    {"POST", "/api/v1/sign-in-codes", ROLE_READER, .answer = create_code, .status = 201},
    {"POST", "/api/v1/sign-in", ROLE_ANYONE, .body = BODY_SMALL, .keys = code_keys,
     .answer = redeem_code},
    {0},
};
