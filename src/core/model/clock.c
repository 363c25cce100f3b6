#include "core/model/clock.h"

#include "core/model/state.h"

int64_t core_awake_ms(const struct core *core)
{
    return awake_now_ms(&core->awake, core->now.mono_ms);
}

int64_t wall_clock_offset_ms(const struct core *core)
{
    return core->now.wall_ms - core->now.mono_ms;
}

bool wall_clock_is_trusted(const struct core *core)
{
    return core->wall_clock.trust == CLOCK_TRUSTED;
}

int64_t wall_clock_rival_skew_ms(const struct core *core)
{
    return wall_clock_is_trusted(core)
               ? 0
               : core->wall_clock.rival_offset_ms - wall_clock_offset_ms(core);
}

int64_t wall_clock_skew_ms(const struct core *core, const struct host *host)
{
    return host->health.identity.clock_offset_ms - wall_clock_offset_ms(core);
}

int wall_clock_check(const struct core *core, const char *consequence, struct error *err)
{
    if (core->wall_clock.trust != CLOCK_DOUBTED)
        return 0;
    return error_as(err, ERROR_UNAVAILABLE,
                    "the controller's clock disagrees with its agents', so %s until "
                    "that is mended; see the controller-clock alarm",
                    consequence);
}

int64_t core_expiry_wall_ms(const struct core *core)
{
    const struct wall_clock *clock = &core->wall_clock;
    if (clock->confirmed)
        return core->now.wall_ms;
    return min_ms(core->now.wall_ms, core->now.mono_ms + clock->confirmed_offset_ms);
}

struct deadline deadline_in(const struct core *core, int64_t wait_ms)
{
    return (struct deadline){core->now.mono_ms + wait_ms, core->now.wall_ms + wait_ms, false};
}

struct deadline deadline_load(const struct core *core, int64_t wall_ms, int64_t longest_ms)
{
    return wall_ms ? (struct deadline){core->now.mono_ms + longest_ms, wall_ms, true}
                   : (struct deadline){0};
}

int64_t deadline_left_ms(const struct core *core, struct deadline deadline)
{
    int64_t left_ms = deadline.mono_ms - core->now.mono_ms;
    if (deadline.loaded && wall_clock_is_trusted(core))
        left_ms = min_ms(left_ms, deadline.wall_ms - core->now.wall_ms);
    return max_ms(left_ms, 0);
}
