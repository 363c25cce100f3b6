#include "checks/values/constraint.h"

#include <string.h>

#define SPACES " \t\r\n"
#define ALPHANUMERICS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Each parse_ function reads from *at and moves it on. */
static bool parse_sign(const char **at, struct constraint_term *term)
{
    static const char *const known[] = {"",   "=", "==", "!=", "<", "<<",
                                        "<=", ">", ">>", ">=", NULL};
    char sign[4] = {0};
    size_t length = strspn(*at, "<>=!");
    if (length >= sizeof(sign))
        return false;
    memcpy(sign, *at, length);
    *at += length;

    term->older = sign[0] == '<' || sign[0] == '!';
    term->newer = sign[0] == '>' || sign[0] == '!';
    term->level = length == 0 || (sign[0] != '!' && sign[length - 1] == '=');
    return text_find(known, sign) >= 0;
}

/* An operator is a sign, or a word of `dpkg --compare-versions`. */
static bool parse_operator(const char **at, struct constraint_term *term)
{
    static const char *const words[][2] = {{"lt ", "<"},  {"le ", "<="}, {"eq ", "="},
                                           {"ne ", "!="}, {"ge ", ">="}, {"gt ", ">"}};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (text_starts_with(*at, words[i][0])) {
            *at += strlen(words[i][0]);
            return parse_sign(&(const char *){words[i][1]}, term);
        }
    }
    return parse_sign(at, term);
}

static bool parse_version(const char **at, struct constraint_term *term)
{
    const char *start = *at;
    size_t length = strspn(start, ALPHANUMERICS ".+~^_:-");
    if (strspn(start, ALPHANUMERICS) == 0 || length > CONSTRAINT_VERSION_BYTES_MAX)
        return false;
    memcpy(term->version, start, length);
    term->version[length] = '\0';
    *at += length;

    unsigned parts = version_parts(term->version);
    return parts & VERSION_UPSTREAM && start[length - 1] != '-' &&
           (parts & VERSION_EPOCH || !strchr(term->version, ':'));
}

static bool parse_term(const char **at, struct constraint_term *term)
{
    *at += strspn(*at, SPACES);
    if (!parse_operator(at, term))
        return false;
    *at += strspn(*at, SPACES);
    if (!parse_version(at, term))
        return false;
    *at += strspn(*at, SPACES);
    return **at == ',' || **at == '\0';
}

int constraint_parse(const char *text, struct constraint *constraint, struct error *err)
{
    constraint->count = 0;
    for (const char *at = text;; at++) {
        if (constraint->count == CONSTRAINT_TERMS_MAX)
            return error_invalid(err, "more than the limit of %d terms", CONSTRAINT_TERMS_MAX);
        if (!parse_term(&at, &constraint->terms[constraint->count++]))
            return error_invalid(err,
                                 "cannot read \"%.200s\"; write a version such as \"1.2\", or "
                                 "comparisons such as \">= 1.2, < 2\" with =, !=, <, <=, > or >=. "
                                 "A version may have up to %d bytes",
                                 text, CONSTRAINT_VERSION_BYTES_MAX);
        if (*at == '\0')
            return 0;
    }
}

static bool holds(const struct constraint_term *term, enum version_rules rules, const char *version,
                  unsigned parts)
{
    int order = version_compare(rules, version, term->version, parts);
    return order < 0 ? term->older : order > 0 ? term->newer : term->level;
}

enum constraint_result constraint_test(const struct constraint *constraint,
                                       enum version_rules rules, const char *version)
{
    enum constraint_result result = CONSTRAINT_MET;
    for (size_t i = 0; i < constraint->count; i++) {
        const struct constraint_term *term = &constraint->terms[i];
        unsigned written = version_parts(term->version);
        bool is_ordering = term->older != term->newer;
        if (!holds(term, rules, version, is_ordering ? written | VERSION_EPOCH : written))
            return CONSTRAINT_UNMET;
        if (!holds(term, rules, version, written))
            result = CONSTRAINT_MET_BY_EPOCH;
    }
    return result;
}

static bool terms_exclude(const struct constraint_term *a, const struct constraint_term *b,
                          enum version_rules rules)
{
    unsigned a_parts = version_parts(a->version), b_parts = version_parts(b->version);
    int order = version_compare(rules, a->version, b->version, a_parts & b_parts);
    if (order != 0)
        return order < 0 ? !a->newer && !b->older : !a->older && !b->newer;
    return a_parts == b_parts && !(a->older && b->older) && !(a->level && b->level) &&
           !(a->newer && b->newer);
}

bool constraint_excludes(const struct constraint *constraint, const struct constraint *other)
{
    for (size_t i = 0; i < constraint->count; i++) {
        for (size_t j = 0; j < other->count; j++) {
            const struct constraint_term *a = &constraint->terms[i], *b = &other->terms[j];
            if (terms_exclude(a, b, VERSION_DPKG) && terms_exclude(a, b, VERSION_RPM))
                return true;
        }
    }
    return false;
}
