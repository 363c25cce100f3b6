#include "link/wire/token.h"

#include <assert.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "muster1."
#define PREFIX_LENGTH (sizeof(PREFIX) - 1)
#define CHECKSUM_LENGTH 8
#define FINGERPRINT_BYTES (DIGEST_HEX_LENGTH / 2)
#define SPACE " \t\r\n"

/* RFC 4648's base64url, unpadded. OpenSSL has only the alphabet with '/' and '+'. */
static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

static void encode(struct buf *out, const struct buf *bytes)
{
    unsigned bits = 0, count = 0;
    for (size_t i = 0; i < bytes->length; i++) {
        bits = bits << 8 | (unsigned char)bytes->data[i];
        for (count += 8; count >= 6; count -= 6)
            buf_add_char(out, alphabet[bits >> (count - 6) & 63]);
    }
    if (count > 0)
        buf_add_char(out, alphabet[bits << (6 - count) & 63]);
}

/* Stops at the first character that is not of the alphabet. */
static void decode(struct buf *out, const char *text)
{
    unsigned bits = 0, count = 0;
    for (size_t i = 0, length = strspn(text, alphabet); i < length; i++) {
        bits = bits << 6 | (unsigned)(strchr(alphabet, text[i]) - alphabet);
        for (count += 6; count >= 8; count -= 8)
            buf_add_char(out, (char)(bits >> (count - 8)));
    }
}

char *token_write(const struct digest *authority, const char *secret, const char *const *addresses)
{
    unsigned char fingerprint[FINGERPRINT_BYTES];
    int is_hex = OPENSSL_hexstr2buf_ex(fingerprint, sizeof(fingerprint), NULL, authority->hex, 0);
    assert(is_hex);

    struct buf body = {0}, text = {0};
    buf_add(&body, fingerprint, sizeof(fingerprint));
    buf_add_text(&body, secret);
    for (; *addresses; addresses++)
        buf_printf(&body, " %s", *addresses);

    buf_add_text(&text, PREFIX);
    encode(&text, &body);
    buf_fini(&body);
    buf_printf(&text, ".%.*s", CHECKSUM_LENGTH, digest_of(text.data, text.length).hex);
    return buf_take(&text);
}

static int check_whole(const char *text, struct error *err)
{
    size_t length = strcspn(text, SPACE);
    if (length > TOKEN_LENGTH_MAX)
        return error_invalid(err, "that is not a join token: one has at most %s",
                             count_of(TOKEN_LENGTH_MAX, "character").text);
    if (!text_starts_with(text, PREFIX))
        return error_invalid(err, "that is not a join token: one starts with \"" PREFIX
                                  "\" and is made by `muster join-token create`");

    size_t summed = PREFIX_LENGTH + strcspn(text + PREFIX_LENGTH, "." SPACE);
    if (length < summed + 1 + CHECKSUM_LENGTH)
        return error_invalid(err, "the join token is truncated: copy all of it, as one word");
    const char *checksum = text + summed + 1, *rest = checksum + CHECKSUM_LENGTH;
    if (strncmp(checksum, digest_of(text, summed).hex, CHECKSUM_LENGTH) != 0 ||
        rest[strspn(rest, SPACE)])
        return error_invalid(err, "the join token is mistyped (its checksum is wrong): copy it "
                                  "again");
    return 0;
}

static struct token *unpack(struct buf *body)
{
    if (body->length <= FINGERPRINT_BYTES ||
        !text_is_utf8(body->data + FINGERPRINT_BYTES, body->length - FINGERPRINT_BYTES))
        return NULL;
    struct token *token = NEW(struct token);
    hex_encode(token->authority.hex, body->data, FINGERPRINT_BYTES);
    char *words = body->data + FINGERPRINT_BYTES;
    token->secret = xstrdup(strsep(&words, " "));
    token->addresses = json_array();
    while (words)
        json_array_append_new(token->addresses, json_text(strsep(&words, " ")));
    return token;
}

struct token *token_read(const char *text, struct error *err)
{
    text += strspn(text, SPACE);
    if (check_whole(text, err) < 0)
        return NULL;

    struct buf body = {0};
    decode(&body, text + PREFIX_LENGTH);
    struct token *token = unpack(&body);
    buf_fini(&body);
    if (token && json_array_size(token->addresses) > 0)
        return token;
    token_free(token);
    error_invalid(err, "the join token holds no address: start musterd with --advertise and make "
                       "another");
    return NULL;
}

void token_free(struct token *token)
{
    if (!token)
        return;
    explicit_bzero(token->secret, strlen(token->secret));
    free(token->secret);
    json_decref(token->addresses);
    free(token);
}
