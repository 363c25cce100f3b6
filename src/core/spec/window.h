/* Maintenance windows: {days: [sat, sun], from: "01:00", to: "05:00"} in a subcloud's own time.
 * One that ends before it starts runs past midnight, and `days` are those on which it opens.
 * It is open whenever the local clock shows a time within it: never in the hour that is lost in
 * spring, and in both passes of the one that is repeated in autumn. */
#ifndef CORE_SPEC_WINDOW_H
#define CORE_SPEC_WINDOW_H
#include "base/schema.h"

extern const struct field window_fields[]; /* The schema of a window. */

/* Refuse a window that can never open. */
int window_check(json_t **window, struct error *err);

/* How long until the window opens, provided that the timezone's offset stays as it is; 0 if it is
 * open. `local_ms` is the wall time plus that offset. */
int64_t window_wait_ms(json_t *window, int64_t local_ms);

/* How much of a wait from window_wait_ms() to sleep before asking again, since the offset may
 * change before the wait is over. */
int64_t window_recheck_ms(int64_t wait_ms, int64_t wall_ms);

/* A timezone: how far its clocks are ahead of UTC at any time. */
struct local_clock {
    int64_t (*offset_ms)(const struct local_clock *clock, int64_t wall_ms);
};

struct window_forecast {
    int64_t wait_ms; /* Real time until the window is open. */
    /* If the clocks go forward over a whole opening between the last one and the next: the local
     * time at which it would have begun. Else 0. */
    int64_t skipped_local_ms;
};

/* When the window next opens, even across a change of the clocks. That takes many look-ups, so it
 * is meant for messages. */
struct window_forecast window_forecast(json_t *window, const struct local_clock *clock,
                                       int64_t wall_ms);
#endif
