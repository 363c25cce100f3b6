#include "link/conversation/clock_watch.h"

#include <inttypes.h>

#include "sys/clock.h"

#define CLOCK_TOLERANCE_MS MINUTE_MS  /* A smaller difference may be only the message's delay. */
#define CLOCK_STEP_MS (2 * SECOND_MS) /* A smaller change of the clock is not worth a message. */

void clock_watch_tell(struct clock_watch *watch, json_t *message)
{
    struct instant now = clock_now();
    json_put_int(message, "wall_ms", now.wall_ms);
    watch->told_offset_ms = now.wall_ms - now.mono_ms;
}

void clock_watch_tell_if_set(struct clock_watch *watch, struct channel *channel)
{
    struct instant now = clock_now();
    if (imaxabs(now.wall_ms - now.mono_ms - watch->told_offset_ms) < CLOCK_STEP_MS)
        return;
    json_t *clock = message_new("clock");
    clock_watch_tell(watch, clock);
    channel_send(channel, clock);
}

void clock_watch_compare(struct clock_watch *watch, const struct session_config *config,
                         int64_t their_wall_ms)
{
    int64_t ahead_ms = clock_now().wall_ms - their_wall_ms;
    bool is_off = imaxabs(ahead_ms) > CLOCK_TOLERANCE_MS;
    if (is_off && !watch->is_off)
        session_report(config, true,
                       "this machine's clock is %s %s the controller's; the link does not depend "
                       "on it, but times in this log do",
                       duration_rough(imaxabs(ahead_ms)).text,
                       ahead_ms > 0 ? "ahead of" : "behind");
    watch->is_off = is_off;
}
