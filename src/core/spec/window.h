/* Maintenance windows: {days: [sat, sun], from: "01:00", to: "05:00"} in a subcloud's own time.
 * One that ends before it starts runs past midnight, and `days` are those on which it opens.
 * It is open whenever the local clock shows a time within it: never in the hour that is lost in
 * spring, and in both passes of the one that is repeated in autumn. */
#ifndef CORE_SPEC_WINDOW_H
#define CORE_SPEC_WINDOW_H
#include "base/schema.h"

extern const struct field window_fields[];

/* Refuse a window that can never open. */
int window_check(json_t **window, struct error *err);

/* `local_ms` is the wall time plus the timezone's offset. 0 if the window is open, else how long
 * until it is, should that offset hold. */
int64_t window_wait_ms(json_t *window, int64_t local_ms);

/* How long that wait may be trusted, since the offset may change before it is over. */
int64_t window_recheck_ms(int64_t wait_ms, int64_t wall_ms);

/* A timezone: how far its clocks are ahead of UTC at any time. */
struct local_clock {
    int64_t (*offset_ms)(const struct local_clock *clock, int64_t wall_ms);
};

struct window_forecast {
    int64_t wait_ms; /* Real time until it is open. */
    /* The local time at which it should have opened since it was last open, had the clocks not gone
     * forward over all of it; or 0. */
    int64_t skipped_local_ms;
};

/* Looks ahead across a change of the clocks. That takes many look-ups, so use it for messages. */
struct window_forecast window_forecast(json_t *window, const struct local_clock *clock,
                                       int64_t wall_ms);
#endif
