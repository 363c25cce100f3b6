/* Compares, checks and words text. Nothing here depends on the locale. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/text_clean.h"

#define NAME_LENGTH_MAX 253 /* Room for any DNS name. */

#define BYTE_ORDER_MARK "\uFEFF"

/* Whether two texts are equal. NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_is_ascii(const char *text);

/* Where the bytes start, and how many there are, without the white space around them. */
const char *text_trim(const char *text, size_t *length);

/* Accept letters, digits, '.', '_' and '-', the first a letter or digit. `what` is for the error:
 * "subcloud", "check". A host's name may also be an IP address. */
int name_check(const char *what, const char *name, struct error *err);
int host_name_check(const char *name, struct error *err);

/* Accept what systemctl takes for one unit: never a pattern or an option. */
int unit_name_check(const char *name, struct error *err);

/* Read a whole number from `min` to `max`: digits alone, with no sign or space. */
int text_to_count(const char *text, int64_t min, int64_t max, int64_t *out, struct error *err);

/* Read "1500", "2MB" or "512KiB". A small "b" may mean bits, so it is refused. */
int text_to_bytes(const char *text, int64_t *bytes, struct error *err);

/* The place of `word` in a NULL-terminated list, or -1. */
int text_find(const char *const *words, const char *word);

/* Finds the likeliest meaning of a mistyped word: start with {.word = ...}, offer each valid one,
 * then read `best`, which stays NULL if none is close. */
struct guess {
    const char *word;
    const char *best;
    size_t distance;
};
void guess_offer(struct guess *guess, const char *candidate);

/* Fail with `unknown WHAT "word"`, and the nearest of `words` or else all of them. */
int error_unknown_word(struct error *err, const char *what, const char *word,
                       const char *const *words);

/* A short text returned by value, for use within one expression: count_text(n).text. */
struct phrase {
    char text[64];
};

struct phrase count_text(uint64_t count);                 /* "1,412" */
struct phrase count_of(uint64_t count, const char *noun); /* "1 host", "1,412 hosts" */
#endif
