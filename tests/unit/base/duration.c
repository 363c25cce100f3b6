#include "base/duration.h"
#include "base/rng.h"
#include "unit.h"

static int64_t parsed(const char *text)
{
    struct error err;
    int64_t ms = 0;
    return duration_parse(text, &ms, &err) < 0 ? -1 : ms;
}

static void units_add_up(NO_STATE)
{
    assert_int_equal(parsed("0"), 0);
    assert_int_equal(parsed("250ms"), 250);
    assert_int_equal(parsed("1.5s"), 1500);
    assert_int_equal(parsed("1h30m"), 90 * MINUTE_MS);
    assert_int_equal(parsed("30d"), 30 * DAY_MS);
}

static void anything_else_is_refused(NO_STATE)
{
    static const char *const texts[] = {
        "", "5", "-1s", "s", "5 s", "5w", "1s2", "36501d", "99999999999999999999999d"};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_int_equal(parsed(texts[i]), -1);
}

static void what_is_written_reads_back(NO_STATE)
{
    struct rng rng = {1};
    for (int i = 0; i < 1000; i++) {
        struct error err;
        int64_t ms = rng_between(&rng, 0, DURATION_MAX_MS >> (i % 40)), wall_ms = -1;
        assert_int_equal(parsed(duration_text(ms).text), ms);
        assert_int_equal(time_parse(time_text(ms).text, &wall_ms, &err), 0);
        assert_int_equal(wall_ms, ms);
    }
    assert_string_equal(time_text(DAY_MS + 250).text, "1970-01-02T00:00:00.250Z");
    assert_string_equal(time_text(NEVER).text, "9999-12-31T23:59:59.999Z");
    assert_string_equal(duration_rough(90 * MINUTE_MS + 5 * SECOND_MS).text, "1h30m");
}

static void a_typed_time_is_exact_or_a_date_or_ago(NO_STATE)
{
    static const struct {
        const char *text;
        int64_t wall_ms;
    } times[] = {
        {"1970-01-02T02:00:00.250+01:00", DAY_MS + HOUR_MS + 250},
        {"1972-02-29", 789 * DAY_MS},
        {"7d", 3 * DAY_MS},
        {"0", 10 * DAY_MS},
    };
    static const char *const refused[] = {"",
                                          "7",
                                          "-7d",
                                          "yesterday",
                                          "26-01-31",
                                          "2026-02-29",
                                          "2026-13-01",
                                          "31.01.2026",
                                          "2026-01-31x",
                                          "2026-01-31T08:00",
                                          "2026-04-31T08:00:00Z"};
    struct error err;
    int64_t wall_ms = 0;
    for (size_t i = 0; i < ARRAY_LEN(times); i++) {
        assert_int_equal(time_parse_typed(times[i].text, 10 * DAY_MS, &wall_ms, &err), 0);
        assert_int_equal(wall_ms, times[i].wall_ms);
    }
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_int_equal(time_parse_typed(refused[i], 0, &wall_ms, &err), -1);
}

static void backoff_doubles_up_to_its_cap(NO_STATE)
{
    assert_int_equal(backoff_ms(100, 1000, 1), 100);
    assert_int_equal(backoff_ms(100, 1000, 4), 800);
    assert_int_equal(backoff_ms(100, 1000, UINT64_MAX), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_add_up),
        cmocka_unit_test(anything_else_is_refused),
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(a_typed_time_is_exact_or_a_date_or_ago),
        cmocka_unit_test(backoff_doubles_up_to_its_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
