/* Numbers as JSON writes them, of any size. */
#ifndef BASE_DECIMAL_H
#define BASE_DECIMAL_H
#include <stdbool.h>

/* Whether `text` is a number that would lose digits as an int64_t or a double. */
bool decimal_is_long(const char *text);

/* A text that only equal numbers share, to be freed; NULL if `text` is no number. So 1500, 1500.0
 * and 1.5e3 give the same. Numbers are equal by their exact value, but a fraction that fits a
 * double stands for that double, since programs print 0.1 as 0.10000000000000001 too. */
char *decimal_canonical(const char *text);
#endif
