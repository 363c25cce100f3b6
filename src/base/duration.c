#include "base/duration.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LAST_WALL_MS INT64_C(253402300799999) /* RFC 3339 has no year after 9999. */

static const struct unit {
    const char *name;
    int64_t ms;
} units[] = {{"d", DAY_MS}, {"h", HOUR_MS}, {"m", MINUTE_MS}, {"s", SECOND_MS}, {"ms", 1}};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Read ".25" at *cursor as 250. Digits past the third are skipped. */
static int64_t read_thousandths(const char **cursor)
{
    int64_t value = 0;
    if (**cursor != '.' || !is_digit((*cursor)[1]))
        return 0;
    (*cursor)++;
    for (int64_t weight = 100; is_digit(**cursor); (*cursor)++, weight /= 10)
        value += (**cursor - '0') * weight;
    return value;
}

/* Read one number and its unit, or return -1. A number that is too large gives a result above
 * DURATION_MAX_MS. */
static int64_t read_term(const char **cursor)
{
    if (!is_digit(**cursor))
        return -1;
    int64_t whole = 0;
    for (; is_digit(**cursor); (*cursor)++)
        whole = min_ms(whole * 10 + (**cursor - '0'), DURATION_MAX_MS + 1);
    int64_t thousandths = read_thousandths(cursor);

    size_t length = strspn(*cursor, "dhms");
    for (const struct unit *unit = units; unit < units + ARRAY_LEN(units); unit++) {
        if (strlen(unit->name) == length && strncmp(unit->name, *cursor, length) == 0) {
            *cursor += length;
            whole = min_ms(whole, DURATION_MAX_MS / unit->ms + 1);
            return whole * unit->ms + thousandths * unit->ms / 1000;
        }
    }
    return -1;
}

int duration_parse(const char *text, int64_t *ms, struct error *err)
{
    int64_t total = 0;
    const char *cursor = text_equal(text, "0") ? "0s" : text;
    do {
        int64_t term = read_term(&cursor);
        if (term < 0)
            return error_invalid(err,
                                 "\"%.40s\" is not a duration; write a number and a unit, such "
                                 "as 250ms, 30s, 5m, 1h30m or 30d",
                                 text);
        total += term;
        if (total > DURATION_MAX_MS)
            return error_invalid(err, "the duration \"%.40s\" is longer than 100 years", text);
    } while (*cursor);
    *ms = total;
    return 0;
}

struct phrase duration_text(int64_t ms)
{
    struct phrase phrase = {"0s"};
    size_t used = 0;
    for (const struct unit *unit = units; ms > 0; unit++) {
        if (ms >= unit->ms)
            used += (size_t)snprintf(phrase.text + used, sizeof(phrase.text) - used,
                                     "%" PRId64 "%s", ms / unit->ms, unit->name);
        ms %= unit->ms;
    }
    return phrase;
}

struct phrase duration_rough(int64_t ms)
{
    int64_t step = ms >= DAY_MS ? HOUR_MS : ms >= HOUR_MS ? MINUTE_MS : SECOND_MS;
    return duration_text(ms < SECOND_MS ? ms : ms - ms % step);
}

struct phrase time_text(int64_t wall_ms)
{
    struct phrase phrase;
    struct tm utc = {0};
    wall_ms = min_ms(max_ms(wall_ms, 0), LAST_WALL_MS);
    time_t seconds = (time_t)(wall_ms / SECOND_MS);
    gmtime_r(&seconds, &utc);
    size_t used = strftime(phrase.text, sizeof(phrase.text), "%Y-%m-%dT%H:%M:%S", &utc);
    snprintf(phrase.text + used, sizeof(phrase.text) - used, ".%03dZ", (int)(wall_ms % SECOND_MS));
    return phrase;
}

int time_parse(const char *text, int64_t *wall_ms, struct error *err)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    int64_t fraction_ms = rest ? read_thousandths(&rest) : 0;
    rest = rest ? strptime(rest, "%z", &parts) : NULL;
    if (!rest || *rest)
        return error_invalid(err, "\"%.40s\" is not a time such as 2026-01-31T08:00:00Z", text);
    int64_t offset_s = parts.tm_gmtoff; /* timegm() overwrites it. */
    *wall_ms = min_ms((timegm(&parts) - offset_s) * SECOND_MS + fraction_ms, LAST_WALL_MS);
    return 0;
}

/* Whether `text` starts with a day that the calendar has. time_parse() reads February 30 as a day
 * in March. */
static bool starts_with_real_date(const char *text)
{
    struct tm parts = {0};
    if (strspn(text, "0123456789") != strlen("YYYY") || !strptime(text, "%Y-%m-%d", &parts))
        return false;
    int day = parts.tm_mday;
    timegm(&parts);
    return parts.tm_mday == day;
}

int time_parse_typed(const char *text, int64_t now_wall_ms, int64_t *wall_ms, struct error *err)
{
    struct error unused;
    int64_t ago_ms = 0;
    if (duration_parse(text, &ago_ms, &unused) == 0) {
        *wall_ms = now_wall_ms - ago_ms;
        return 0;
    }
    char *whole = xasprintf("%s%s", text, strchr(text, 'T') ? "" : "T00:00:00Z");
    bool is_time = starts_with_real_date(text) && time_parse(whole, wall_ms, &unused) == 0;
    free(whole);
    if (is_time)
        return 0;
    return error_invalid(err,
                         "\"%.40s\" is not a time; write one such as 2026-01-31T08:00:00Z, a date "
                         "such as 2026-01-31, or how long ago, such as 7d",
                         text);
}
