#include "core/spec/window.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/duration.h"

#define EPOCH_WEEKDAY 3 /* 1 January 1970 was a Thursday. */
/* A change of the clocks moves a window's opening, and zones change only at quarter hours of UTC.
 * So a closed window is looked at again at each quarter hour. */
#define OFFSET_CHANGE_GRID_MS (15 * MINUTE_MS)

static const char *const day_names[] = {"mon", "tue", "wed", "thu", "fri", "sat", "sun", NULL};
static const char *const long_day_names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                             "friday", "saturday", "sunday"};

static int day_of(const char *text)
{
    for (int day = 0; day_names[day]; day++) {
        if (strcasecmp(text, day_names[day]) == 0 || strcasecmp(text, long_day_names[day]) == 0)
            return day;
    }
    return -1;
}

static int check_days(json_t **days, struct error *err)
{
    if (json_array_size(*days) == 0)
        return error_invalid(err, "with no day the window never opens; omit `days` for every day");
    for (size_t i = 0; i < json_array_size(*days); i++) {
        const char *text = json_string_value(json_array_get(*days, i));
        int day = day_of(text);
        if (day < 0)
            return error_unknown_word(err, "day", text, day_names);
        json_array_set_new(*days, i, json_string(day_names[day]));
    }
    return 0;
}

/* "1:30" or "01:30" as time since midnight, up to "24:00"; else -1. */
static int64_t time_of_day_ms(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    if (digits < 1 || digits > 2 || text[digits] != ':' ||
        strspn(text + digits + 1, "0123456789") != 2 || text[digits + 3])
        return -1;
    int64_t minutes = strtol(text + digits + 1, NULL, 10);
    int64_t ms = strtol(text, NULL, 10) * HOUR_MS + minutes * MINUTE_MS;
    return minutes < 60 && ms <= DAY_MS ? ms : -1;
}

static int check_time(json_t **value, struct error *err)
{
    int64_t ms = time_of_day_ms(json_string_value(*value));
    if (ms < 0)
        return error_invalid(err, "\"%.20s\" is not a time of day from \"00:00\" to \"24:00\"",
                             json_string_value(*value));
    json_decref(*value);
    *value = json_sprintf("%02d:%02d", (int)(ms / HOUR_MS), (int)(ms % HOUR_MS / MINUTE_MS));
    return 0;
}

const struct field window_fields[] = {
    {.name = "days", .type = FIELD_LIST, .check = check_days},
    {.name = "from", .type = FIELD_TEXT, .check = check_time},
    {.name = "to", .type = FIELD_TEXT, .check = check_time},
    {0},
};

static int64_t opens_ms(json_t *window)
{
    return time_of_day_ms(json_get_text_or(window, "from", "00:00"));
}

static int64_t length_ms(json_t *window)
{
    int64_t ms = time_of_day_ms(json_get_text_or(window, "to", "24:00")) - opens_ms(window);
    return ms < 0 ? ms + DAY_MS : ms;
}

int window_check(json_t **window, struct error *err)
{
    if (length_ms(*window) > 0)
        return 0;
    error_invalid(err, "`from` and `to` are the same time, so the window never opens; for whole "
                       "days omit both");
    return error_within(err, "to");
}

static bool opens_on(json_t *window, int64_t day)
{
    json_t *days = json_object_get(window, "days");
    for (size_t i = 0; i < json_array_size(days); i++) {
        if (text_equal(json_string_value(json_array_get(days, i)),
                       day_names[(day + 7 + EPOCH_WEEKDAY) % 7]))
            return true;
    }
    return !days;
}

int64_t window_wait_ms(json_t *window, int64_t local_ms)
{
    int64_t today = local_ms / DAY_MS;
    for (int64_t day = today - 1; day <= today + 7; day++) {
        int64_t start_ms = day * DAY_MS + opens_ms(window);
        if (opens_on(window, day) && local_ms < start_ms + length_ms(window))
            return max_ms(start_ms - local_ms, 0);
    }
    return NEVER;
}

int64_t window_recheck_ms(int64_t wait_ms, int64_t wall_ms)
{
    return min_ms(wait_ms, OFFSET_CHANGE_GRID_MS - wall_ms % OFFSET_CHANGE_GRID_MS);
}

static int64_t wait_at(json_t *window, const struct local_clock *clock, int64_t wall_ms)
{
    return window_wait_ms(window, wall_ms + clock->offset_ms(clock, wall_ms));
}

/* When the clocks change, after `from_ms` and no later than `to_ms`; or NEVER. The two lie
 * about a week apart, so a change that is taken back between them is not looked for. */
static int64_t clock_change_ms(const struct local_clock *clock, int64_t from_ms, int64_t to_ms)
{
    int64_t offset_ms = clock->offset_ms(clock, from_ms);
    if (clock->offset_ms(clock, to_ms) == offset_ms)
        return NEVER;
    while (to_ms - from_ms > 1) {
        int64_t middle_ms = from_ms + (to_ms - from_ms) / 2;
        if (clock->offset_ms(clock, middle_ms) == offset_ms)
            from_ms = middle_ms;
        else
            to_ms = middle_ms;
    }
    return to_ms;
}

/* The local time of an opening that lies wholly in what this change leaves out; or 0. */
static int64_t skipped_by(json_t *window, const struct local_clock *clock, int64_t change_ms)
{
    int64_t last_local_ms = change_ms - 1 + clock->offset_ms(clock, change_ms - 1);
    int64_t next_local_ms = change_ms + clock->offset_ms(clock, change_ms);
    int64_t start_ms = last_local_ms + window_wait_ms(window, last_local_ms);
    return start_ms > last_local_ms && start_ms + length_ms(window) <= next_local_ms ? start_ms : 0;
}

struct window_forecast window_forecast(json_t *window, const struct local_clock *clock,
                                       int64_t wall_ms)
{
    int64_t open_ms = wall_ms + wait_at(window, clock, wall_ms);
    int64_t change_ms = clock_change_ms(clock, wall_ms, open_ms);
    if (change_ms == NEVER)
        change_ms = clock_change_ms(clock, wall_ms - 7 * DAY_MS, wall_ms);
    if (change_ms == NEVER)
        return (struct window_forecast){.wait_ms = open_ms - wall_ms};

    /* A change of the clocks matters only until the window has first opened after it. */
    int64_t first_ms = change_ms + wait_at(window, clock, change_ms);
    if (first_ms < wall_ms)
        return (struct window_forecast){.wait_ms = open_ms - wall_ms};
    return (struct window_forecast){first_ms - wall_ms, skipped_by(window, clock, change_ms)};
}
