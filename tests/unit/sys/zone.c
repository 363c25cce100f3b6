/* The C library is the reference: this program has one thread, so it may set TZ. */
#include "sys/zone.h"

#include <time.h>
#include <unistd.h>

#include "scratch.h"
#include "sys/zone_rule.h"

#define YEAR_2024_S 1704067200
#define YEAR_2045_S 2366841600
#define QUARTER_HOUR_S 900
#define WEEK_S 604800

static int64_t reference_s(int64_t utc_s)
{
    struct tm local;
    assert_non_null(localtime_r(&(time_t){utc_s}, &local));
    return local.tm_gmtoff;
}

static void expect_offset(struct zones *zones, const char *name, int64_t utc_s)
{
    int64_t offset_ms;
    assert_true(zones_offset(zones, name, utc_s * SECOND_MS, &offset_ms));
    if (offset_ms != reference_s(utc_s) * SECOND_MS)
        fail_msg("%s is wrong at %s", name, time_text(utc_s * SECOND_MS).text);
}

/* Once a week, and on both sides of each quarter of an hour in a week when the clocks change. */
static void compare_zones(const char *folder)
{
    static const char *const names[] = {
        "UTC",
        "Europe/Berlin",
        "America/New_York",
        "Asia/Kathmandu",
        "Europe/Dublin",
        "America/Santiago",
        "Australia/Lord_Howe",
        "America/Nuuk",
        "Asia/Jerusalem",
        "Africa/Casablanca",
        "Pacific/Chatham",
    };
    struct zones *zones = zones_new(folder);
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        setenv("TZ", names[i], 1);
        tzset();
        for (int64_t week_s = YEAR_2024_S; week_s < YEAR_2045_S; week_s += WEEK_S) {
            bool changes = reference_s(week_s) != reference_s(week_s + WEEK_S);
            for (int64_t s = 0; s <= WEEK_S; s += changes ? QUARTER_HOUR_S : WEEK_S) {
                expect_offset(zones, names[i], week_s + s - 1);
                expect_offset(zones, names[i], week_s + s);
            }
        }
    }
    zones_free(zones);
}

static void the_systems_zones_agree_with_the_c_library(NO_STATE)
{
    compare_zones(ZONE_FOLDER);
}

static void slim_files_agree_too(NO_STATE)
{
    shell("PATH=$PATH:/usr/sbin zic -b slim -d . " ZONE_FOLDER "/tzdata.zi");
    compare_zones(scratch);
}

static void rules_by_day_of_the_year_agree_too(NO_STATE)
{
    static const char *const texts[] = {"AAA3BBB,J60/0,J300", "AAA-3:30BBB-5,59,300/1:30:15"};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        struct zone_rule rule;
        assert_true(zone_rule_parse(texts[i], &rule));
        setenv("TZ", texts[i], 1);
        tzset();
        for (int64_t s = YEAR_2024_S; s < YEAR_2024_S + 105 * WEEK_S; s += QUARTER_HOUR_S)
            assert_int_equal(zone_rule_offset_s(&rule, s), reference_s(s));
    }
}

static void broken_rules_are_refused(NO_STATE)
{
    static const char *const texts[] = {
        "",
        "CET",
        "<+03-3",
        "CET-1CEST",
        "CET-1CEST,M3.5.0",
        "CET-1CEST,M13.5.0,M10.5.0",
        "CET-1CEST,J0,J9",
        "CET-1CEST,1,2x",
        "CET-99999999999",
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_false(zone_rule_parse(texts[i], &(struct zone_rule){0}));
}

static void only_a_whole_file_is_a_zone(NO_STATE)
{
    long size =
        shell("mkdir folder; cp " ZONE_FOLDER "/Europe/Berlin cut; cp cut whole; wc -c <cut");
    struct zones *zones = zones_new(scratch);
    int64_t offset_ms;
    assert_true(zones_offset(zones, "whole", 0, &offset_ms));
    assert_false(zones_offset(zones, "folder/../whole", 0, &offset_ms));
    assert_false(zones_offset(zones, "folder", 0, &offset_ms));
    assert_false(zones_offset(zones, "absent", 0, &offset_ms));
    char *path = xasprintf("%s/cut", scratch);
    while (size-- > 0) {
        assert_int_equal(truncate(path, size), 0);
        struct zones *fresh = zones_new(scratch);
        assert_false(zones_offset(fresh, "cut", 0, &offset_ms));
        zones_free(fresh);
    }
    free(path);
    zones_free(zones);
}

static void a_missing_zone_is_not_looked_for_each_time(NO_STATE)
{
    struct zones *zones = zones_new(scratch);
    int64_t offset_ms;
    assert_false(zones_offset(zones, "late", 0, &offset_ms));
    assert_int_equal(shell("cp " ZONE_FOLDER "/Europe/Berlin late; ls late | wc -l"), 1);
    assert_false(zones_offset(zones, "late", 0, &offset_ms));
    zones_free(zones);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_systems_zones_agree_with_the_c_library),
        scratch_test(slim_files_agree_too),
        cmocka_unit_test(rules_by_day_of_the_year_agree_too),
        cmocka_unit_test(broken_rules_are_refused),
        scratch_test(only_a_whole_file_is_a_zone),
        scratch_test(a_missing_zone_is_not_looked_for_each_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
