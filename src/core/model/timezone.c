#include "core/model/timezone.h"

#include "core/model/state.h"
#include "core/spec/window.h"

#define DATE_LENGTH 10 /* Of the start of a time_text(). */

struct zone_clock {
    struct local_clock clock;
    const struct timezone_table *table;
    const char *zone;
};

static int64_t zone_clock_offset_ms(const struct local_clock *clock, int64_t wall_ms)
{
    const struct zone_clock *own = CONTAINER_OF(clock, const struct zone_clock, clock);
    int64_t offset_ms = 0;
    own->table->offset(own->table->context, own->zone, wall_ms, &offset_ms);
    return offset_ms;
}

static bool find_offset(const struct core *core, const char *zone, int64_t *offset_ms)
{
    const struct timezone_table *table = &core->timezones;
    return zone && table->offset &&
           table->offset(table->context, zone, core->now.wall_ms, offset_ms);
}

bool timezone_is_known(const struct core *core, const char *zone)
{
    int64_t offset_ms;
    return find_offset(core, zone, &offset_ms);
}

int64_t subcloud_window_wait_ms(const struct core *core, const struct subcloud *subcloud)
{
    int64_t offset_ms;
    if (!subcloud->group->spec.window)
        return 0;
    if (!find_offset(core, subcloud->spec.timezone, &offset_ms))
        return -1;
    return window_wait_ms(subcloud->group->spec.window, core->now.wall_ms + offset_ms);
}

int timezone_refuse(const struct core *core, const char *zone, struct error *err)
{
    if (!core->timezones.advice)
        return error_invalid(err, "the controller knows no timezone \"%s\"", zone);
    return error_invalid(err, "the controller knows no timezone \"%s\"; %s", zone,
                         core->timezones.advice(core->timezones.context, zone));
}

static char *describe_wait(const struct core *core, const struct subcloud *subcloud)
{
    const struct group *group = subcloud->group;
    const struct zone_clock zone = {
        {zone_clock_offset_ms}, &core->timezones, subcloud->spec.timezone};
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
    const char *zone = subcloud->spec.timezone;
    if (!zone)
        return xasprintf("its group has a window, but the subcloud has no timezone; set one with "
                         "`muster subcloud update %s --timezone ZONE`",
                         subcloud->name);
    if (timezone_is_known(core, zone))
        return describe_wait(core, subcloud);
    struct error why;
    timezone_refuse(core, zone, &why);
    return xasprintf("its group has a window, but %s", why.text);
}
