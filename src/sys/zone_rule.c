#include "sys/zone_rule.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define HOUR_S INT64_C(3600)
#define DAY_S (24 * HOUR_S)

/* tzfile(5) allows the time of a change to be this many hours from midnight. */
#define HOURS_MAX 167
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Each take_ function moves *at past what it reads, and returns false if that is not there. */

static bool take_char(const char **at, char wanted)
{
    bool found = **at == wanted;
    *at += found;
    return found;
}

static bool take_number(const char **at, int min, int max, int *number)
{
    size_t digits = strspn(*at, "0123456789");
    if (digits < 1 || digits > 3)
        return false;
    *number = (int)strtol(*at, NULL, 10);
    *at += digits;
    return *number >= min && *number <= max;
}

static bool take_abbreviation(const char **at)
{
    bool quoted = take_char(at, '<');
    size_t length = quoted ? strcspn(*at, ">") : strspn(*at, LETTERS);
    *at += length;
    return length > 0 && (!quoted || take_char(at, '>'));
}

/* Read [+-]h[:m[:s]]. */
static bool take_time(const char **at, int64_t *time_s)
{
    int hours, minutes = 0, seconds = 0;
    bool negative = !take_char(at, '+') && take_char(at, '-');
    if (!take_number(at, 0, HOURS_MAX, &hours) ||
        (take_char(at, ':') && !take_number(at, 0, 59, &minutes)) ||
        (take_char(at, ':') && !take_number(at, 0, 59, &seconds)))
        return false;
    *time_s = (negative ? -1 : 1) * (hours * HOUR_S + (int64_t)minutes * 60 + seconds);
    return true;
}

/* POSIX counts offsets westwards, and we count eastwards. Daylight saving may add an hour. */
static bool take_offset(const char **at, int64_t *ahead_s)
{
    int64_t behind_s;
    if (!take_time(at, &behind_s) || llabs(behind_s) >= ZONE_OFFSET_LIMIT_S - HOUR_S)
        return false;
    *ahead_s = -behind_s;
    return true;
}

static bool take_date(const char **at, struct zone_change *change)
{
    if (take_char(at, 'M')) {
        change->form = ZONE_WEEKDAY_OF_MONTH;
        return take_number(at, 1, 12, &change->month) && take_char(at, '.') &&
               take_number(at, 1, 5, &change->week) && take_char(at, '.') &&
               take_number(at, 0, 6, &change->day);
    }
    bool julian = take_char(at, 'J');
    change->form = julian ? ZONE_DAY_WITHOUT_LEAP : ZONE_DAY_FROM_ZERO;
    return take_number(at, julian ? 1 : 0, 365, &change->day);
}

static bool take_change(const char **at, struct zone_change *change)
{
    change->at_s = 2 * HOUR_S;
    return take_char(at, ',') && take_date(at, change) &&
           (!take_char(at, '/') || take_time(at, &change->at_s));
}

bool zone_rule_parse(const char *text, struct zone_rule *rule)
{
    *rule = (struct zone_rule){0};
    if (!take_abbreviation(&text) || !take_offset(&text, &rule->standard_s))
        return false;
    if (!*text)
        return true;
    rule->has_daylight = true;
    rule->daylight_s = rule->standard_s + HOUR_S;
    return take_abbreviation(&text) && (*text == ',' || take_offset(&text, &rule->daylight_s)) &&
           take_change(&text, &rule->start) && take_change(&text, &rule->end) && !*text;
}

/* `year` is as struct tm has it. A day past the month's end runs on into the next. */
static int64_t midnight_s(int year, int month, int day, int *weekday)
{
    struct tm date = {.tm_year = year, .tm_mon = month - 1, .tm_mday = day};
    int64_t time_s = timegm(&date);
    if (weekday)
        *weekday = date.tm_wday;
    return time_s;
}

static int64_t date_s(const struct zone_change *change, int year)
{
    static const int days_before_march = 59;
    if (change->form == ZONE_DAY_FROM_ZERO)
        return midnight_s(year, 1, change->day + 1, NULL);
    if (change->form == ZONE_DAY_WITHOUT_LEAP)
        return change->day <= days_before_march
                   ? midnight_s(year, 1, change->day, NULL)
                   : midnight_s(year, 3, change->day - days_before_march, NULL);

    int weekday;
    int64_t time_s = midnight_s(year, change->month, 1, &weekday);
    time_s += ((change->day - weekday + 7) % 7 + 7 * (change->week - 1)) * DAY_S;
    /* The fifth week stands for the last. */
    return time_s < midnight_s(year, change->month + 1, 1, NULL) ? time_s : time_s - 7 * DAY_S;
}

/* The latest time at which the change happened. It may spill into a neighbouring year. */
static int64_t latest_s(const struct zone_change *change, int64_t offset_before_s, int64_t utc_s)
{
    struct tm date = {0};
    gmtime_r(&(time_t){utc_s}, &date);
    for (int year = date.tm_year + 1; year >= date.tm_year - 2; year--) {
        int64_t at_s = date_s(change, year) + change->at_s - offset_before_s;
        if (at_s <= utc_s)
            return at_s;
    }
    return INT64_MIN;
}

int64_t zone_rule_offset_s(const struct zone_rule *rule, int64_t utc_s)
{
    /* Daylight saving that starts at the moment it ends lasts all year. */
    bool in_daylight = rule->has_daylight && latest_s(&rule->start, rule->standard_s, utc_s) >=
                                                 latest_s(&rule->end, rule->daylight_s, utc_s);
    return in_daylight ? rule->daylight_s : rule->standard_s;
}
