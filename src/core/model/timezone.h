/* A subcloud's timezone: when its maintenance window opens, and what to tell an operator about
 * either. */
#ifndef CORE_MODEL_TIMEZONE_H
#define CORE_MODEL_TIMEZONE_H
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct core;
struct subcloud;

/* The adapter's table of timezones. */
struct timezone_table {
    /* Sets how far the zone is ahead of UTC at `wall_ms`, or returns false for an unknown zone. */
    bool (*offset)(void *context, const char *zone, int64_t wall_ms, int64_t *offset_ms);
    /* Optional. What to do about an unknown zone. The table keeps the text. */
    const char *(*advice)(void *context, const char *zone);
    void *context;
};

bool timezone_is_known(const struct core *core, const char *zone);

/* How long until the subcloud's window opens: 0 if it is open, -1 with no known timezone. */
int64_t subcloud_window_wait_ms(const struct core *core, const struct subcloud *subcloud);

/* Fail with why the controller does not know this zone, and what to do about it. */
int timezone_refuse(const struct core *core, const char *zone, struct error *err);

/* Why the window of the subcloud's group keeps it waiting. The caller frees the result. */
char *timezone_describe_window(const struct core *core, const struct subcloud *subcloud);
#endif
