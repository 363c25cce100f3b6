#include "base/decimal.h"

#include <errno.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"

#define DIGITS "0123456789"
#define EXPONENT_MAX 1000000000000000000LL /* Leaves room to add the length of any text. */

/* The value is 0.DIGITS times ten to the `exponent`. No zero leads or ends the digits. */
struct decimal {
    bool negative;
    struct buf digits;
    long long exponent;
};

/* Whether the text is a number by the grammar of RFC 8259, section 6. */
static bool is_number(const char *text)
{
    text += *text == '-';
    size_t count = *text == '0' ? 1 : strspn(text, DIGITS);
    text += count;
    if (count > 0 && *text == '.') {
        count = strspn(++text, DIGITS);
        text += count;
    }
    if (count > 0 && (*text == 'e' || *text == 'E')) {
        text += text[1] == '+' || text[1] == '-' ? 2 : 1;
        count = strspn(text, DIGITS);
        text += count;
    }
    return count > 0 && *text == '\0';
}

/* Returns false, with nothing to free, if the exponent is too large to compute with. */
static bool take_apart(const char *text, struct decimal *number)
{
    const char *end = text + strcspn(text, "eE");
    *number = (struct decimal){.negative = *text == '-',
                               .exponent = *end ? strtoll(end + 1, NULL, 10) : 0};
    if (number->exponent > EXPONENT_MAX || number->exponent < -EXPONENT_MAX)
        return false;
    text += number->negative;
    number->exponent += (long long)strspn(text, DIGITS);
    for (; text < end && (*text == '0' || *text == '.'); text++)
        number->exponent -= *text == '0';
    while (end > text && (end[-1] == '0' || end[-1] == '.'))
        end--;
    for (; text < end; text++) {
        if (*text != '.')
            buf_add_char(&number->digits, *text);
    }
    if (number->digits.length == 0)
        *number = (struct decimal){0};
    return true;
}

/* A double keeps any 15 digits. It is printed with up to 17, which are trusted only while the whole
 * part is among the 15. */
static bool fits_double(const struct decimal *number)
{
    size_t digits_max = number->exponent <= DBL_DIG ? DBL_DECIMAL_DIG : DBL_DIG;
    return number->digits.length <= digits_max && number->exponent > DBL_MIN_10_EXP &&
           number->exponent <= DBL_MAX_10_EXP;
}

bool decimal_is_long(const char *text)
{
    if (!is_number(text))
        return false;
    if (!strpbrk(text, ".eE")) {
        errno = 0;
        (void)strtoll(text, NULL, 10);
        return errno == ERANGE;
    }
    struct decimal number;
    bool fits = take_apart(text, &number) && fits_double(&number);
    buf_fini(&number.digits);
    return !fits;
}

char *decimal_canonical(const char *text)
{
    struct decimal number;
    if (!is_number(text))
        return NULL;
    if (!take_apart(text, &number))
        return xstrdup(text);
    if (number.exponent <= DBL_DIG && fits_double(&number)) {
        char *rounded = xasprintf("%.*g", DBL_DECIMAL_DIG, strtod(text, NULL));
        buf_fini(&number.digits);
        take_apart(rounded, &number);
        free(rounded);
    }
    char *canonical = xasprintf("%s.%se%lld", number.negative ? "-" : "", buf_text(&number.digits),
                                number.exponent);
    buf_fini(&number.digits);
    return canonical;
}
