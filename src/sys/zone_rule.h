/* The rule at the end of a TZif file, for times after its last transition. It is a POSIX TZ value
 * such as "CET-1CEST,M3.5.0,M10.5.0/3", with the extensions of tzfile(5). */
#ifndef SYS_ZONE_RULE_H
#define SYS_ZONE_RULE_H
#include <stdbool.h>
#include <stdint.h>

#define ZONE_OFFSET_LIMIT_S (26 * INT64_C(3600)) /* No valid zone is this far from UTC. */

/* A change of the clocks that happens once a year. */
struct zone_change {
    enum { ZONE_WEEKDAY_OF_MONTH, ZONE_DAY_WITHOUT_LEAP, ZONE_DAY_FROM_ZERO } form;
    int month, week, day;
    int64_t at_s; /* After that day's midnight, on the clocks as they were. May be negative. */
};

struct zone_rule {
    int64_t standard_s, daylight_s; /* Ahead of UTC. */
    bool has_daylight;
    struct zone_change start, end;
};

bool zone_rule_parse(const char *text, struct zone_rule *rule);
int64_t zone_rule_offset_s(const struct zone_rule *rule, int64_t utc_s);
#endif
