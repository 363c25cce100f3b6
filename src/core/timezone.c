#include "core/timezone.h"

#include "core/window.h"

#define DATE_LENGTH 10 /* Of the start of a time_text(). */

struct zone_clock {
    struct local_clock clock;
    const struct rollouts *rollouts;
    const char *zone;
};

static int64_t zone_clock_offset_ms(const struct local_clock *clock, int64_t wall_ms)
{
    const struct zone_clock *own = CONTAINER_OF(clock, const struct zone_clock, clock);
    int64_t offset_ms = 0;
    own->rollouts->zone_offset(own->rollouts->zone_context, own->zone, wall_ms, &offset_ms);
    return offset_ms;
}

int timezone_refuse(const struct core *core, const char *zone, struct error *err)
{
    if (!core->zone_advice)
        return error_invalid(err, "the controller knows no timezone \"%s\"", zone);
    return error_invalid(err, "the controller knows no timezone \"%s\"; %s", zone,
                         core->zone_advice(core->rollouts.zone_context, zone));
}

static char *describe_wait(const struct core *core, const struct subcloud *subcloud)
{
    const struct group *group = subcloud->group;
    const struct zone_clock zone = {
        {zone_clock_offset_ms}, &core->rollouts, subcloud->spec.timezone};
    struct window_forecast next =
        window_forecast(group->spec.window, &zone.clock, core->now.wall_ms);
    struct buf text = {0};
    buf_printf(&text, "outside the maintenance window of group %s, which opens in %s", group->name,
               duration_rough(next.wait_ms).text);
    if (next.skipped_local_ms)
        buf_printf(&text, "; it is skipped on %.*s, when the clocks in %s go forward over it",
                   DATE_LENGTH, time_text(next.skipped_local_ms).text, zone.zone);
    return buf_take(&text);
}

char *timezone_describe_window(const struct core *core, const struct subcloud *subcloud)
{
    const struct rollouts *rollouts = &core->rollouts;
    const char *zone = subcloud->spec.timezone;
    int64_t offset_ms;
    if (!zone)
        return xasprintf("its group has a window, but the subcloud has no timezone; set one with "
                         "`muster subcloud update %s --timezone ZONE`",
                         subcloud->name);
    if (rollouts->zone_offset &&
        rollouts->zone_offset(rollouts->zone_context, zone, core->now.wall_ms, &offset_ms))
        return describe_wait(core, subcloud);
    struct error why;
    timezone_refuse(core, zone, &why);
    return xasprintf("its group has a window, but %s", why.text);
}
