/* Maintenance windows: {days: [sat, sun], from: "01:00", to: "05:00"} in a subcloud's own time.
 * One that ends before it starts runs past midnight, and `days` are those on which it opens. */
#ifndef CORE_WINDOW_H
#define CORE_WINDOW_H
#include "base/schema.h"

extern const struct field window_fields[];

/* Refuse a window that can never open. */
int window_check(json_t **window, struct error *err);

/* `local_ms` is the wall time plus the timezone's offset. 0 if the window is open, else how long
 * until it is, should that offset hold. */
int64_t window_wait_ms(json_t *window, int64_t local_ms);

/* How long that wait may be trusted, since the offset may change before it is over. */
int64_t window_recheck_ms(int64_t wait_ms, int64_t wall_ms);
#endif
