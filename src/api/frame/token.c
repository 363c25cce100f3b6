#include "api/frame/token.h"

#include <string.h>
#include <strings.h>

#include "base/digest.h"
#include "core/plan.h"
#include "sys/clock.h"

#define TOKEN_BYTES 32
#define BEARER "Bearer "

char *api_token_new(void)
{
    unsigned char random[TOKEN_BYTES];
    char *token = xmalloc(2 * sizeof(random) + 1);
    random_fill(random, sizeof(random));
    hex_encode(token, random, sizeof(random));
    return token;
}

const char *token_of_exchange(const struct http_exchange *exchange)
{
    const char *header = http_header(exchange, "Authorization");
    if (!header || strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return NULL;
    return header + strlen(BEARER) + strspn(header + strlen(BEARER), " ");
}

const struct entry *token_authenticate(const struct fleet *fleet, struct http_exchange *exchange)
{
    const char *token = token_of_exchange(exchange);
    const char *problem = "no token was sent; add the header \"Authorization: Bearer TOKEN\"";
    if (token) {
        struct digest hash = digest_of(token, strlen(token));
        const struct entry *user = user_authenticate(fleet, hash.hex);
        if (user)
            return user;
        problem = "the token is wrong, or its user was deleted; an admin can make a new one with "
                  "\"muster user create\"";
    }
    http_refuse(exchange, 401, "%s", problem);
    http_reply_header(exchange, "WWW-Authenticate", "Bearer");
    return NULL;
}
