/* A TZif file, the rule that ends one, or the list of zones. An offset is never beyond what clocks
 * can be set to. */
#include "sys/zone.h"

#include "base/duration.h"
#include "fuzz.h"
#include "sys/zone_rule.h"

#define OFFSET_MAX_MS (26 * HOUR_MS) /* tzfile(5) */
#define TIMES 8

void fuzz(struct input input)
{
    struct zone_rule rule;
    bool is_rule = zone_rule_parse(input.text, &rule);
    scratch_write("/zone", input.bytes, input.length);
    struct zones *zones = zones_new(scratch_folder());
    struct rng rng = rng_of(input);
    for (int i = 0; i < TIMES; i++) {
        int64_t wall_ms = rng_between(&rng, 0, DURATION_MAX_MS), offset_ms;
        if (zones_offset(zones, "zone", wall_ms, &offset_ms))
            assert(llabs(offset_ms) <= OFFSET_MAX_MS);
        if (is_rule) {
            int64_t offset_s = zone_rule_offset_s(&rule, wall_ms / SECOND_MS);
            assert(offset_s == rule.standard_s ||
                   (rule.has_daylight && offset_s == rule.daylight_s));
            assert(llabs(offset_s) * SECOND_MS <= OFFSET_MAX_MS);
        }
    }
    scratch_write("/tzdata.zi", input.bytes, input.length);
    assert(zones_advice(zones, "US/Eastern")[0]);
    zones_free(zones);
}
