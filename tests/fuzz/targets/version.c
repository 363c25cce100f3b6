/* Three versions and a constraint, one a line. Both managers' rules must give a total order. */
#include "checks/values/constraint.h"
#include "fuzz.h"

#define VERSIONS 3

static int order(enum version_rules rules, const char *a, const char *b)
{
    int difference = version_compare(rules, a, b, VERSION_WHOLE);
    return (difference > 0) - (difference < 0);
}

static void expect_total_order(enum version_rules rules, const char *a, const char *b,
                               const char *c)
{
    int ab = order(rules, a, b), bc = order(rules, b, c);
    assert(order(rules, a, a) == 0 && order(rules, b, a) == -ab);
    if (ab * bc >= 0)
        assert(order(rules, a, c) == (ab ? ab : bc));
}

/* 1 if `version` meets "SIGN BOUND", 0 if not, and -1 if that is no constraint of one term. */
static int meets(enum version_rules rules, const char *version, const char *sign, const char *bound)
{
    struct error err = {0};
    struct constraint constraint;
    char *text = xasprintf("%s %s", sign, bound);
    bool valid = succeeded(constraint_parse(text, &constraint, &err) == 0, &err);
    free(text);
    if (!valid || constraint.count != 1)
        return -1;
    return constraint_test(&constraint, rules, version) != CONSTRAINT_UNMET;
}

static void expect_opposite_signs(enum version_rules rules, const char *version, const char *bound)
{
    static const char *const opposites[][2] = {{"<", ">="}, {">", "<="}, {"=", "!="}};
    for (size_t i = 0; i < ARRAY_LEN(opposites); i++) {
        int one = meets(rules, version, opposites[i][0], bound);
        assert(meets(rules, version, opposites[i][1], bound) == (one < 0 ? -1 : !one));
    }
}

void fuzz(struct input input)
{
    const char *versions[VERSIONS];
    for (size_t i = 0; i < VERSIONS; i++)
        versions[i] = next_line(&input.text);
    struct error err = {0};
    struct constraint constraint;
    bool valid = succeeded(constraint_parse(next_line(&input.text), &constraint, &err) == 0, &err);

    for (enum version_rules rules = VERSION_DPKG; rules <= VERSION_RPM; rules++) {
        for (size_t i = 0; i < VERSIONS; i++)
            expect_total_order(rules, versions[i], versions[(i + 1) % VERSIONS],
                               versions[(i + 2) % VERSIONS]);
        expect_opposite_signs(rules, versions[0], versions[1]);
        if (valid && order(rules, versions[0], versions[1]) == 0)
            assert(constraint_test(&constraint, rules, versions[0]) ==
                   constraint_test(&constraint, rules, versions[1]));
    }
}
