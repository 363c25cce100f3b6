/* A join token: as given, and with a right checksum added, which no mutation would hit on. */
#include "link/wire/token.h"

#include "fuzz.h"

static void expect_round_trip(const struct token *token)
{
    size_t count = json_array_size(token->addresses);
    const char **addresses = xcalloc(count + 1, sizeof(*addresses));
    for (size_t i = 0; i < count; i++)
        addresses[i] = json_string_value(json_array_get(token->addresses, i));

    char *text = token_write(&token->authority, token->secret, addresses);
    struct token *again = token_read(text, &(struct error){0});
    assert(again && text_equal(again->authority.hex, token->authority.hex));
    assert(text_equal(again->secret, token->secret));
    assert(json_equal(again->addresses, token->addresses));
    token_free(again);
    free(text);
    free(addresses);
}

static void try_token(const char *text)
{
    struct error err = {0};
    struct token *token = token_read(text, &err);
    if (succeeded(token, &err))
        expect_round_trip(token);
    token_free(token);
}

void fuzz(struct input input)
{
    char *summed = xasprintf("%s.%.8s", input.text, digest_of(input.text, strlen(input.text)).hex);
    try_token(input.text);
    try_token(summed);
    free(summed);
}
