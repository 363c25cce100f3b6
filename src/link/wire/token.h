/* A join token: all that an agent needs to find, trust and join its controller, in one word that
 * is safe in a shell. */
#ifndef LINK_WIRE_TOKEN_H
#define LINK_WIRE_TOKEN_H
#include "base/digest.h"
#include "base/json.h"

/* Far more than the addresses of all controllers need. A longer token is refused before decoding.
 */
#define TOKEN_LENGTH_MAX 16384

struct token {
    struct digest authority; /* The fingerprint of the CA's certificate. */
    char *secret;
    json_t *addresses; /* An array of HOST:PORT, never empty. */
};

/* The caller frees the text. `addresses` ends with NULL. */
NEVER_NULL char *token_write(const struct digest *authority, const char *secret,
                             const char *const *addresses);

/* White space around the token is ignored. An error never quotes it. */
struct token *token_read(const char *text, struct error *err);
void token_free(struct token *token); /* Accepts NULL. */
#endif
