/* A daemon's log: one cleaned line on standard error for each call. Safe from any thread.
 * The core does not use it; it returns lines as actions. */
#ifndef BASE_LOG_H
#define BASE_LOG_H
#include "base/duration.h"

void log_info(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warn(const char *format, ...) PRINTF_LIKE(1, 2);

/* For a warning that a peer can cause at will: at most one line a minute for each limit, with a
 * count of those left out. A zeroed limit is ready for use; one thread owns it. */
struct log_limit {
    int64_t quiet_until_ms;
    uint64_t skipped;
};
void log_limited(struct log_limit *limit, int64_t now_ms, const char *format, ...)
    PRINTF_LIKE(3, 4);
#endif
