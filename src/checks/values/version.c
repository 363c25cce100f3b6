#include "checks/values/version.h"

#include <stdbool.h>
#include <string.h>

/* The text that is still to be read. */
struct version_text {
    const char *at, *end;
};

struct pieces {
    struct version_text epoch, upstream, revision;
};

static struct pieces split(const char *version)
{
    const char *end = version + strlen(version);
    const char *colon = version + strspn(version, "0123456789");
    const char *start = *colon == ':' ? colon + 1 : version;
    const char *dash = strrchr(start, '-');
    return (struct pieces){
        .epoch = {version, *colon == ':' ? colon : version},
        .upstream = {start, dash ? dash : end},
        .revision = {dash ? dash + 1 : end, end},
    };
}

static size_t length_of(struct version_text span)
{
    return (size_t)(span.end - span.at);
}

/* The next character, or 0 at the end. */
static int peek(struct version_text span)
{
    return span.at < span.end ? (unsigned char)*span.at : 0;
}

static bool is_digit(int c)
{
    return c >= '0' && c <= '9';
}

static bool is_zero(int c)
{
    return c == '0';
}

static bool is_letter(int c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Read as many characters as `belongs` accepts, and return them. */
static struct version_text take(struct version_text *span, bool (*belongs)(int))
{
    const char *start = span->at;
    while (span->at < span->end && belongs(peek(*span)))
        span->at++;
    return (struct version_text){start, span->at};
}

static int compare_lengths(struct version_text a, struct version_text b)
{
    return (length_of(a) > length_of(b)) - (length_of(a) < length_of(b));
}

static int compare_words(struct version_text a, struct version_text b)
{
    int by_length = compare_lengths(a, b);
    int order = memcmp(a.at, b.at, length_of(by_length < 0 ? a : b));
    return order ? order : by_length;
}

static int compare_numbers(struct version_text a, struct version_text b)
{
    take(&a, is_zero);
    take(&b, is_zero);
    int by_length = compare_lengths(a, b);
    return by_length ? by_length : compare_words(a, b);
}

/* Between numbers, dpkg puts '~' first, then nothing at all, then letters, then the rest. */
static int dpkg_rank(int c)
{
    if (c == '~')
        return -1;
    if (c == 0 || is_digit(c))
        return 0;
    return is_letter(c) ? c : c + 256;
}

static int compare_as_dpkg(struct version_text a, struct version_text b)
{
    int order = 0;
    while (order == 0 && (peek(a) || peek(b))) {
        int rank = dpkg_rank(peek(a));
        order = rank - dpkg_rank(peek(b));
        if (order == 0 && rank == 0) {
            order = compare_numbers(take(&a, is_digit), take(&b, is_digit));
        } else if (order == 0) {
            a.at++;
            b.at++;
        }
    }
    return order;
}

/* What rpm may find next, oldest first: 1~rc < 1 < 1^git < 1.a < 1.0. */
enum rpm_token { RPM_TILDE, RPM_END, RPM_CARET, RPM_WORD, RPM_NUMBER };

static bool is_rpm_separator(int c)
{
    return !is_digit(c) && !is_letter(c) && c != '~' && c != '^';
}

static enum rpm_token take_rpm_token(struct version_text *span, struct version_text *text)
{
    take(span, is_rpm_separator);
    int c = peek(*span);
    *text = take(span, is_digit(c) ? is_digit : is_letter);
    if (length_of(*text) > 0)
        return is_digit(c) ? RPM_NUMBER : RPM_WORD;
    if (c == 0)
        return RPM_END;
    span->at++;
    return c == '~' ? RPM_TILDE : RPM_CARET;
}

static int compare_as_rpm(struct version_text a, struct version_text b)
{
    for (;;) {
        struct version_text a_text, b_text;
        enum rpm_token token = take_rpm_token(&a, &a_text);
        int order = (int)token - (int)take_rpm_token(&b, &b_text);
        if (order == 0)
            order = token == RPM_NUMBER ? compare_numbers(a_text, b_text)
                                        : compare_words(a_text, b_text);
        if (order != 0 || token == RPM_END)
            return order;
    }
}

unsigned version_parts(const char *version)
{
    struct pieces pieces = split(version);
    return (length_of(pieces.epoch) ? VERSION_EPOCH : 0U) |
           (length_of(pieces.upstream) ? VERSION_UPSTREAM : 0U) |
           (length_of(pieces.revision) ? VERSION_REVISION : 0U);
}

int version_compare(enum version_rules rules, const char *a, const char *b, unsigned parts)
{
    int (*compare)(struct version_text, struct version_text) =
        rules == VERSION_RPM ? compare_as_rpm : compare_as_dpkg;
    struct pieces left = split(a), right = split(b);

    int order = parts & VERSION_EPOCH ? compare_numbers(left.epoch, right.epoch) : 0;
    if (order == 0 && parts & VERSION_UPSTREAM)
        order = compare(left.upstream, right.upstream);
    if (order == 0 && parts & VERSION_REVISION)
        order = compare(left.revision, right.revision);
    return order;
}
