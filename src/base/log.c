#include "base/log.h"

#include <stdio.h>
#include <time.h>

#include "base/buf.h"

/* A line may quote a peer, who must not be able to fill the log. A longer line is cut short. */
#define LINE_BYTES_MAX 2048

PRINTF_LIKE(3, 0)
static void write_line(const char *level, uint64_t skipped, const char *format, va_list args)
{
    struct buf raw = {0};
    buf_vprintf(&raw, format, args);
    if (skipped > 0)
        buf_printf(&raw, " (and %s more like it)", count_text(skipped).text);
    char line[LINE_BYTES_MAX];
    text_clean(line, sizeof(line), raw.data, raw.length);
    buf_fini(&raw);

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    fprintf(stderr, "%s %s %s\n", time_text(now.tv_sec * SECOND_MS + now.tv_nsec / 1000000).text,
            level, line);
}

void log_info(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line("info", 0, format, args);
    va_end(args);
}

void log_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line("warn", 0, format, args);
    va_end(args);
}

void log_limited(struct log_limit *limit, int64_t now_ms, const char *format, ...)
{
    if (now_ms < limit->quiet_until_ms) {
        limit->skipped++;
        return;
    }
    va_list args;
    va_start(args, format);
    write_line("warn", limit->skipped, format, args);
    va_end(args);
    *limit = (struct log_limit){.quiet_until_ms = now_ms + MINUTE_MS};
}
