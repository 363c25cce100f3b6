/* Durations and times, in milliseconds, and how they are written. Reads no clock. */
#ifndef BASE_DURATION_H
#define BASE_DURATION_H
#include "base/text.h"

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* A century, so that adding durations to a time cannot overflow. A longer one is refused. */
#define DURATION_MAX_MS (36500 * DAY_MS)
#define NEVER INT64_MAX

/* One moment on both clocks. Decisions use the monotonic one; the wall clock is for people,
 * calendars and certificates. A time whose name does not say "wall" is monotonic. */
struct instant {
    int64_t mono_ms;
    int64_t wall_ms;
};

static inline int64_t min_ms(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_ms(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Read "250ms", "30s", "1h30m", "30d", "1.5s" or "0". */
int duration_parse(const char *text, int64_t *ms, struct error *err);

struct phrase duration_text(int64_t ms);  /* Exact, as duration_parse() reads it: "1h30m5s". */
struct phrase duration_rough(int64_t ms); /* Its two largest units, for people: "1h30m". */

/* RFC 3339 in UTC, to the millisecond: "2026-01-31T08:00:00.250Z". */
struct phrase time_text(int64_t wall_ms);
int time_parse(const char *text, int64_t *wall_ms, struct error *err);

/* A time as a person gives it: RFC 3339; a date, "2026-01-31", for the start of that day in UTC; or
 * a duration, "7d", for that long before `now_wall_ms`. */
int time_parse_typed(const char *text, int64_t now_wall_ms, int64_t *wall_ms, struct error *err);
#endif
