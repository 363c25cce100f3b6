/* Version ordering against the real dpkg and rpm, on seeded pairs that differ a little. */
#include "checks/values/version.h"

#include "base/rng.h"
#include "scratch.h"

#define SEED 20240607
#define DPKG_PAIRS 600
#define RPM_PAIRS 20000
#define PIECES 6

struct pair {
    char versions[2][256];
};

static const char *pick(struct rng *rng, const char *const *choices, size_t count)
{
    return choices[rng_between(rng, 0, (int64_t)count - 1)];
}

static const char *pick_piece(struct rng *rng, enum version_rules rules)
{
    /* The last two are rpm's alone. */
    static const char *const pieces[] = {
        "",  "",  "0", "00", "1", "01", "2",  "9", "10", "99999999999999999999",
        ".", ".", "~", "+",  "a", "Z",  "rc", "^", "_",
    };
    return pick(rng, pieces, ARRAY_LEN(pieces) - (rules == VERSION_DPKG ? 2 : 0));
}

static struct pair make_pair(struct rng *rng, enum version_rules rules)
{
    static const char *const epochs[] = {"", "", "", "", "", "", "", "", "0:", "1:", "10:"};
    const char *piece[PIECES];
    for (size_t i = 0; i < PIECES; i++)
        piece[i] = pick_piece(rng, rules);

    struct pair pair;
    for (size_t i = 0; i < 2; i++) {
        /* Every installed rpm has a release. */
        bool revised = rules == VERSION_RPM || rng_between(rng, 0, 3) > 0;
        snprintf(pair.versions[i], sizeof(pair.versions[i]), "%s1%s%s%s%s%s%s%s",
                 pick(rng, epochs, ARRAY_LEN(epochs)), piece[0], piece[1], piece[2], piece[3],
                 revised ? "-0" : "", revised ? piece[4] : "", revised ? piece[5] : "");
        piece[rng_between(rng, 0, PIECES - 1)] = pick_piece(rng, rules);
    }
    return pair;
}

/* Write one line for each pair, with our order in it, to the file "pairs". */
static void write_pairs(enum version_rules rules, size_t count)
{
    struct rng rng = {SEED};
    struct buf lines = {0};
    size_t seen[3] = {0};
    for (size_t i = 0; i < count; i++) {
        struct pair pair = make_pair(&rng, rules);
        int order = version_compare(rules, pair.versions[0], pair.versions[1], VERSION_WHOLE);
        size_t place = order < 0 ? 0 : order == 0 ? 1 : 2;
        seen[place]++;
        buf_printf(&lines, "%s %s %s\n", pair.versions[0],
                   (const char *[]){"lt", "eq", "gt"}[place], pair.versions[1]);
    }
    assert_true(seen[0] > 0 && seen[1] > 0 && seen[2] > 0);

    struct error err;
    char *path = xasprintf("%s/pairs", scratch);
    assert_int_equal(file_replace(path, lines.data, lines.length, 0600, &err), 0);
    free(path);
    buf_fini(&lines);
}

static void agrees_with_dpkg(NO_STATE)
{
    write_pairs(VERSION_DPKG, DPKG_PAIRS);
    long agreed =
        shell("while read -r a order b; do"
              "  dpkg --compare-versions $a $order $b || { echo not $a $order $b; exit 1; };"
              "  n=$((n + 1)); "
              "done < pairs; echo $n");
    assert_int_equal(agreed, DPKG_PAIRS);
}

static void agrees_with_rpm(NO_STATE)
{
    write_pairs(VERSION_RPM, RPM_PAIRS);
    long agreed = shell("rpm --eval '%{lua: local n, signs = 0, {lt = -1, eq = 0, gt = 1};"
                        "for line in io.lines(\"pairs\") do"
                        "  local a, order, b = line:match(\"([^ ]+) ([^ ]+) ([^ ]+)\");"
                        "  assert(rpm.vercmp(a, b) == signs[order], line); n = n + 1 "
                        "end print(n)}'");
    assert_int_equal(agreed, RPM_PAIRS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(agrees_with_dpkg),
        scratch_test(agrees_with_rpm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
