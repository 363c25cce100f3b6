/* The JSON messages of the agent link: objects with a "type". */
#ifndef LINK_WIRE_MESSAGE_H
#define LINK_WIRE_MESSAGE_H
#include "base/json.h"
#include "link/wire/frame.h"

/* Rises only with a change that an older peer could not ignore. */
#define PROTOCOL_VERSION 1

/* The `stands` of a result: whether a change of its facts is noticed at once, or only in a round.
 */
#define STANDS_WATCHED "watched"
#define STANDS_TIMED "timed"

json_t *message_new(const char *type);

/* A table of handlers ends with a row that has no type. `handle` borrows the message; if it fails,
 * the connection ends. */
struct message_handler {
    const char *type;
    int (*handle)(void *context, json_t *message, struct error *err);
};

/* Parse a FRAME_MESSAGE and give it to its handler. A message that has no handler is ignored. */
int message_dispatch(const struct message_handler *handlers, const struct frame *frame,
                     void *context, struct error *err);

/* A goodbye carries an error to the other end. ERROR_DENIED and ERROR_INVALID arrive as such, and
 * say that trying the same again is no use; any other kind arrives as ERROR_UNAVAILABLE. */
json_t *message_goodbye(const struct error *why);
int message_goodbye_error(const json_t *message, struct error *err); /* Returns -1. */

/* The duration under `key` in a message, or `fallback_ms` if it is missing or makes no sense. */
int64_t message_duration_or(const json_t *object, const char *key, int64_t fallback_ms);

/* How a json_hash() is written: JSON numbers do not hold 64 bits everywhere. */
struct phrase message_hash_text(uint64_t hash);
#endif
