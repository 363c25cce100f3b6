#include "api/resources/sign_in.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "api/frame/request.h"
#include "api/frame/token.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"
#include "base/digest.h"
#include "sys/clock.h"
#include "sys/net.h"

/* Any reader can ask for codes, so they have fixed room. A further one replaces the oldest. */
#define SIGN_IN_CODES_MAX 64
#define SIGN_IN_CODE_MS                                                      \
    (5 * MINUTE_MS) /* A link that is left in a terminal soon stops working. \
                     */

struct sign_in_code {
    struct digest hash;
    char *token; /* Of the user who asked for the code; NULL once the code is spent. */
    int64_t expires_ms;
};

struct sign_in {
    char *url; /* Of the API's port, or NULL. */
    struct sign_in_code codes[SIGN_IN_CODES_MAX];
    size_t next_code;
};

struct sign_in *sign_in_new(void)
{
    return NEW(struct sign_in);
}

void sign_in_set_socket(struct sign_in *sign_in, int listening_fd, bool https)
{
    int family = AF_UNIX;
    getsockopt(listening_fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
    if (family == AF_UNIX)
        return;
    char *address = net_local_address(listening_fd);
    bool wildcard = text_starts_with(address, "0.0.0.0:") || text_starts_with(address, "[::]:");
    free(sign_in->url);
    sign_in->url = xasprintf("http%s://%s%s", https ? "s" : "", wildcard ? "127.0.0.1" : "",
                             wildcard ? strrchr(address, ':') : address);
    free(address);
}

static void forget(struct sign_in_code *code)
{
    if (code->token)
        OPENSSL_cleanse(code->token, strlen(code->token));
    xstrset(&code->token, NULL);
}

void sign_in_free(struct sign_in *sign_in)
{
    for (size_t i = 0; i < SIGN_IN_CODES_MAX; i++)
        forget(&sign_in->codes[i]);
    free(sign_in->url);
    free(sign_in);
}

static int create_code(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct sign_in *sign_in = request->api->resources->sign_in;
    struct sign_in_code *code = &sign_in->codes[sign_in->next_code++ % SIGN_IN_CODES_MAX];
    struct instant now = clock_now();
    forget(code);
    *code = (struct sign_in_code){.hash = request_make_secret(request),
                                  .token = xstrdup(token_of_exchange(request->exchange)),
                                  .expires_ms = now.mono_ms + SIGN_IN_CODE_MS};
    return answer_with(out, json_pack("{ss ss? so}", "code", request->secret, "url", sign_in->url,
                                      "expires_at", json_time(now.wall_ms + SIGN_IN_CODE_MS)));
}

static int redeem_code(struct request *request, struct buf *out, struct error *err)
{
    const char *given = json_get_text(request->body, "code");
    struct digest hash = digest_of(given, strlen(given));
    json_t *answer = NULL;
    for (size_t i = 0; i < SIGN_IN_CODES_MAX; i++) {
        struct sign_in_code *code = &request->api->resources->sign_in->codes[i];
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

const struct route sign_in_routes[] = {
    {"POST", "/api/v1/sign-in-codes", ROLE_READER, .answer = create_code, .status = 201},
    {"POST", "/api/v1/sign-in", ROLE_ANYONE, .body = BODY_SMALL, .keys = code_keys,
     .answer = redeem_code},
    {0},
};
