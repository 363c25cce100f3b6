/* What a JSON text would cost, found without parsing it. Its length alone does not tell: "{}," is
 * three bytes, and takes over two hundred once it is parsed. */
#ifndef BASE_JSON_SIZE_H
#define BASE_JSON_SIZE_H
#include "base/json.h"

struct json_size {
    size_t bytes;
    size_t values; /* Objects and arrays count too, but keys do not. */
    size_t depth;  /* Of objects and arrays within each other. */
};

/* If the text is not JSON, the result is at least what a parser would build before it noticed. */
struct json_size json_size_of_text(const char *text, size_t length);
struct json_size json_size_of(const json_t *value); /* In its compact form. */

/* Append the text to `out`, with null in place of each object or array within the outermost. */
void json_outline(struct buf *out, const char *text, size_t length);
#endif
