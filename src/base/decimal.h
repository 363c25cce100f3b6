/* Compares numbers of any size, written as in JSON, without losing digits. */
#ifndef BASE_DECIMAL_H
#define BASE_DECIMAL_H
#include <stdbool.h>

/* Whether `text` is a number that would lose digits as an int64_t or a double. */
bool decimal_is_long(const char *text);

/* Return a text that only equal numbers share, so 1500, 1500.0 and 1.5e3 give the same. The caller
 * frees it. Returns NULL if `text` is no number. Numbers are equal by their exact value, but a
 * fraction that fits a double stands for that double, since programs print 0.1 as
 * 0.10000000000000001 too. */
char *decimal_canonical(const char *text);
#endif
