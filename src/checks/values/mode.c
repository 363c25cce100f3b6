#include "checks/values/mode.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define ALL_BITS 07777U
#define SET_ID 06000U
#define STICKY 01000U
#define UMASK 022U
#define FOR_ALL 0111 /* Times three bits, it gives them to the user, the group and others. */

/* Reads the letters among `letters` at *at, and returns all their bits. */
static unsigned take_bits(const char **at, const char *letters, const unsigned *bits)
{
    unsigned taken = 0;
    for (const char *letter; **at && (letter = strchr(letters, **at)); ++*at)
        taken |= bits[letter - letters];
    return taken;
}

/* What follows an operator: permissions, or the class to copy them from. */
static unsigned take_permissions(const char **at, bool is_folder, unsigned mode)
{
    if (**at && strchr("ugo", **at)) {
        char class = *(*at)++;
        return (mode >> (class == 'u' ? 6 : class == 'g' ? 3 : 0) & 07) * FOR_ALL;
    }
    unsigned searchable = is_folder || mode & FOR_ALL ? FOR_ALL : 0;
    const unsigned bits[] = {0444, 0222, 0111, searchable, SET_ID, STICKY};
    return take_bits(at, "rwxXst", bits);
}

static bool apply_clause(const char **at, bool is_folder, unsigned *mode)
{
    static const unsigned classes[] = {04700, 02070, 01007, ALL_BITS};
    unsigned who = take_bits(at, "ugoa", classes);
    const char *start = *at;
    while (**at && strchr("+-=", **at)) {
        char sign = *(*at)++;
        unsigned bits = take_permissions(at, is_folder, *mode) & (who ? who : ALL_BITS & ~UMASK);
        /* As in GNU's chmod, "=" leaves a folder's set-id bits alone. */
        if (sign == '=')
            *mode &= ~(who ? who : ALL_BITS) | (is_folder ? SET_ID : 0);
        *mode = sign == '-' ? *mode & ~bits : *mode | bits;
    }
    return *at > start;
}

static const char *octal_digits(const char *text)
{
    return text + (text_starts_with(text, "0o") ? 2 : text[0] == '=');
}

bool mode_is_octal(const char *text)
{
    const char *digits = octal_digits(text);
    return digits[0] && !digits[strspn(digits, "01234567")] && strtoul(digits, NULL, 8) <= ALL_BITS;
}

bool mode_apply(const char *text, bool is_folder, unsigned *mode)
{
    if (mode_is_octal(text)) {
        *mode = (unsigned)strtoul(octal_digits(text), NULL, 8);
        return true;
    }
    for (const char *at = text; apply_clause(&at, is_folder, mode); at++) {
        if (*at != ',')
            return *at == '\0';
    }
    return false;
}
