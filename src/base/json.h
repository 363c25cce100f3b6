/* Shorthand for jansson. A getter given NULL, a missing key or another type returns its fallback,
 * so that documents from peers can be read without a test at each step. */
#ifndef BASE_JSON_H
#define BASE_JSON_H
#include <jansson.h>

#include "base/buf.h"
#include "base/text.h"

/* Make jansson abort when memory runs out, as xmalloc() does. Each main() calls this first. */
void json_setup(void);

const char *json_get_text(const json_t *object, const char *key); /* Or NULL. */
const char *json_get_text_or(const json_t *object, const char *key, const char *fallback);
int64_t json_get_int(const json_t *object, const char *key, int64_t fallback);
bool json_get_flag(const json_t *object, const char *key);
int64_t json_get_duration_ms(const json_t *object, const char *key, int64_t fallback_ms);

bool json_list_has(const json_t *list, const char *text);

/* The first of a list's objects that has this text under `key`; borrowed, or NULL. */
json_t *json_list_find(const json_t *list, const char *key, const char *text);

/* A JSON string, or null for NULL. Text that is not UTF-8 is cleaned first. */
json_t *json_text(const char *text);

/* An RFC 3339 string, or null for 0. */
json_t *json_time(int64_t wall_ms);

/* The object takes over the caller's reference to `value`. */
void json_put(json_t *object, const char *key, json_t *value);
void json_put_text(json_t *object, const char *key, const char *text);
void json_put_int(json_t *object, const char *key, int64_t value);
void json_put_flag(json_t *object, const char *key, bool value);

/* The object under `key`, borrowed. An empty one is put there if there is none. */
json_t *json_object_within(json_t *object, const char *key);

/* Drop the reference in *slot, and put a new reference to `value` (or NULL) there. */
void json_set_ref(json_t **slot, json_t *value);

/* Parse strictly: a repeated key is an error. */
json_t *json_parse(const char *text, size_t length, struct error *err);

/* Parse the JSON in a secret, which is stored just as an editor saved it. Returns NULL if `text` is
 * NULL or is not JSON. */
json_t *json_parse_secret(const char *text);

/* Append the compact form. */
void json_write(struct buf *out, const json_t *value);

/* The first 64 bits of the SHA-256 of the compact form with sorted keys. Never 0. It is stored
 * and sent to agents, so it cannot change between releases. */
uint64_t json_hash(const json_t *value);
#endif
