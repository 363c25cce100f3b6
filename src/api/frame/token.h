/* The bearer tokens by which users sign in to Muster's own API. The core knows only their SHA-256.
 */
#ifndef API_FRAME_TOKEN_H
#define API_FRAME_TOKEN_H
#include "core/core.h"
#include "http/server.h"

char *api_token_new(void); /* A new random token, to be freed. */

const char *token_of_exchange(const struct http_exchange *exchange); /* NULL if none was sent. */

/* As `authenticate` in struct router. */
const struct entry *token_authenticate(const struct fleet *fleet, struct http_exchange *exchange);
#endif
