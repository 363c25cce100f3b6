#include "base/text.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"

#define DIGITS "0123456789"

/* This is systemd's own limit. */
#define UNIT_NAME_LENGTH_MAX 255
#define ALPHANUMERICS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* An edit distance costs the product of two lengths, so a longer word gets no guess. */
#define GUESS_LENGTH_MAX 64

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

int name_check(const char *what, const char *name, struct error *err)
{
    size_t length = strlen(name);
    if (length > NAME_LENGTH_MAX)
        return error_invalid(err, "%s name \"%.20s...\" is longer than %d characters", what, name,
                             NAME_LENGTH_MAX);
    if (strspn(name, ALPHANUMERICS) == 0 || strspn(name, ALPHANUMERICS "._-") != length)
        return error_invalid(err,
                             "%s name \"%s\" must start with a letter or digit and hold only "
                             "letters, digits, '.', '_' and '-'",
                             what, name);
    return 0;
}

int host_name_check(const char *name, struct error *err)
{
    struct in6_addr address;
    return inet_pton(AF_INET6, name, &address) == 1 ? 0 : name_check("host", name, err);
}

int unit_name_check(const char *name, struct error *err)
{
    /* systemctl escapes a path or an instance by itself. The root's mount is "-.mount". */
    size_t length = strlen(name), plain = strspn(name, ALPHANUMERICS "._-:@\\");
    bool is_escaped_for_us = name[0] == '/' || memchr(name, '@', plain);
    bool is_option = name[0] == '-' && name[1] != '.';
    if (length > 0 && length <= UNIT_NAME_LENGTH_MAX && !is_option && name[0] != '@' &&
        (is_escaped_for_us ? strcspn(name, "*?[\t\r\n") : plain) == length)
        return 0;
    return error_invalid(err,
                         "\"%.100s\" is not the name of a systemd unit, such as nginx or "
                         "getty@tty1.service",
                         name);
}

int text_to_count(const char *text, int64_t min, int64_t max, int64_t *out, struct error *err)
{
    size_t length = strlen(text);
    bool plain = length > 0 && length <= 18 && strspn(text, DIGITS) == length;
    int64_t value = 0;
    for (size_t i = 0; plain && i < length; i++)
        value = value * 10 + (text[i] - '0');
    if (!plain || value < min || value > max)
        return error_invalid(err, "\"%.40s\" is not a whole number from %" PRId64 " to %" PRId64,
                             text, min, max);
    *out = value;
    return 0;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

bool text_is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

const char *text_trim(const char *text, size_t *length)
{
    while (*length > 0 && is_space(text[*length - 1]))
        --*length;
    for (; *length > 0 && is_space(*text); --*length)
        text++;
    return text;
}

int text_to_bytes(const char *text, int64_t *bytes, struct error *err)
{
    static const char *const units[] = {"", "B", "kB", "KB", "MB", "GB", "KiB", "MiB", "GiB", NULL};
    static const int64_t sizes[] = {1,          1,       1000,    1000,   1000000,
                                    1000000000, 1 << 10, 1 << 20, 1 << 30};
    size_t digits = strspn(text, "0123456789");
    int unit = text_find(units, text + digits + strspn(text + digits, " "));
    int64_t number = strtoll(text, NULL, 10);
    if (unit < 0 || digits == 0 || number > INT64_MAX / 2 / sizes[unit])
        return error_invalid(err,
                             "\"%.100s\" is not a size; give a whole number of bytes, or one with "
                             "a unit, such as 500MB or 2GiB",
                             text);
    *bytes = number * sizes[unit];
    return 0;
}

int text_find(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++) {
        if (text_equal(words[i], word))
            return i;
    }
    return -1;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool same_letter(char a, char b)
{
    return a == b || ((a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

/* Count the insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
 * Case is ignored. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][GUESS_LENGTH_MAX + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = least(above[j - 1] + !same_letter(a[i - 1], b[j - 1]),
                           least(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void guess_offer(struct guess *guess, const char *candidate)
{
    size_t length = strlen(guess->word), candidate_length = strlen(candidate);
    if (length > GUESS_LENGTH_MAX || candidate_length > GUESS_LENGTH_MAX)
        return;
    size_t distance = edit_distance(guess->word, length, candidate, candidate_length);
    bool close =
        distance <= 1 + length / 4 || (length >= 3 && text_starts_with(candidate, guess->word));
    if (close && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}

int error_unknown_word(struct error *err, const char *what, const char *word,
                       const char *const *words)
{
    struct guess guess = {.word = word};
    struct buf all = {0};
    for (size_t i = 0; words[i]; i++) {
        guess_offer(&guess, words[i]);
        buf_printf(&all, "%s%s", i ? ", " : "", words[i]);
    }
    if (guess.best)
        error_invalid(err, "unknown %s \"%s\"; did you mean \"%s\"?", what, word, guess.best);
    else
        error_invalid(err, "unknown %s \"%.64s\"; use one of: %s", what, word, buf_text(&all));
    buf_fini(&all);
    return -1;
}

struct phrase count_text(uint64_t count)
{
    char digits[24];
    struct phrase phrase = {{0}};
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0)
            phrase.text[to++] = ',';
        phrase.text[to++] = digits[from];
    }
    return phrase;
}

struct phrase count_of(uint64_t count, const char *noun)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof(phrase.text), "%s %s%s", count_text(count).text, noun,
             count == 1 ? "" : "s");
    return phrase;
}
