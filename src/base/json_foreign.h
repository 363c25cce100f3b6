/* JSON that other servers send: any valid document, read within a bound on memory.
 *
 * What jansson cannot hold is replaced before it parses, so that it does not hide the rest:
 *   a byte order mark                    is dropped
 *   a number that would lose digits      becomes a string, with the noncharacter U+FDD0 before it
 *   \u0000                               becomes the noncharacter U+FDD1
 *   half of a surrogate pair             becomes U+FFFD
 *   what lies below the depth limit      is checked, and becomes null
 * Of repeated keys, the last counts. */
#ifndef BASE_JSON_FOREIGN_H
#define BASE_JSON_FOREIGN_H
#include "base/json.h"

/* jansson recurses, and refuses a much deeper document. Deeper values are read as null. */
#define JSON_FOREIGN_DEPTH_MAX 1000
/* This many values take up to 45 MiB once parsed. A document with more is refused unparsed. */
#define JSON_FOREIGN_VALUES_MAX ((size_t)1 << 19)

/* Takes the document's cost out of *values_left: one for each key, value and 64 bytes of its
 * strings, and three more for each list and object. Fails before it parses if too few are left.
 * The error is ERROR_INVALID only if the text is not JSON. */
json_t *json_foreign_parse(const struct buf *text, size_t *values_left, struct error *err);

/* The value as a number in JSON, with every digit that it came with, to be freed; or NULL. */
char *json_foreign_number(const json_t *value);

/* A string as it is, and anything else as compact JSON with sorted keys. To be freed. */
NEVER_NULL char *json_foreign_text(const json_t *value);
#endif
